# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_task_definition_ll
tag: [stance_covidstance_ll]
stance_dataset: covidstance
scheme: task_definition
