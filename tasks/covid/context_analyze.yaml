# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covid_context_analyze
tag: [stance_covid, stance]
stance_dataset: covid
scheme: context_analyze
