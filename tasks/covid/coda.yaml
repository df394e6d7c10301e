# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covid_coda
tag: [stance_covid, stance]
stance_dataset: covid
scheme: coda
