# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_task_definition
tag: [stance_covidstance]
stance_dataset: covidstance
scheme: task_definition
