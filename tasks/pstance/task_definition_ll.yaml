# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pstance_task_definition_ll
tag: [stance_pstance_ll]
stance_dataset: pstance
scheme: task_definition
