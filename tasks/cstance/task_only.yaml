# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_cstance_task_only
tag: [stance_cstance]
stance_dataset: cstance
scheme: task_only
