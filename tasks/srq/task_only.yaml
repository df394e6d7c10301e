# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_srq_task_only
tag: [stance_srq, stance]
dataset_name: srq
scheme: task_only
