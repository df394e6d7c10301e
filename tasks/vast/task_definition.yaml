# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_task_definition
tag: [stance_vast]
stance_dataset: vast
scheme: task_definition
