# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_task_definition
tag: [stance_gwsd]
stance_dataset: gwsd
scheme: task_definition
