# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_task_definition
tag: [stance_pstance]
stance_dataset: pstance
scheme: task_definition
