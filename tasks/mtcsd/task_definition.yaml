# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_mtcsd_task_definition
tag: [stance_mtcsd]
dataset_name: mtcsd
scheme: task_definition
