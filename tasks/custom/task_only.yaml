# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_custom_task_only
tag: [stance_custom]
stance_dataset: custom
scheme: task_only
