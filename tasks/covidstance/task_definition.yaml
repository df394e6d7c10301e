# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_task_definition
tag: [stance_covidstance]
dataset_name: covidstance
scheme: task_definition
