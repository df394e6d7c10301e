# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covid_task_definition
tag: [stance_covid, stance]
dataset_name: covid
scheme: task_definition
