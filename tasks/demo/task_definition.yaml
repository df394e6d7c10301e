# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_demo_task_definition
tag: [stance_demo]
stance_dataset: demo
scheme: task_definition
