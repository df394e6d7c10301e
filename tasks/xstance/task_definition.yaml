# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_task_definition
tag: [stance_xstance]
stance_dataset: xstance
scheme: task_definition
