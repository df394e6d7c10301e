# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covid_fsp
tag: [stance_covid, stance]
stance_dataset: covid
scheme: fsp
