# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_cstance_task_definition_ll
tag: [stance_cstance_ll]
stance_dataset: cstance
scheme: task_definition
