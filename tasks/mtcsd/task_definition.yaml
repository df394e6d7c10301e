# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_mtcsd_task_definition
tag: [stance_mtcsd]
stance_dataset: mtcsd
scheme: task_definition
