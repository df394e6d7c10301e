# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_srq_task_only
tag: [stance_srq, stance]
stance_dataset: srq
scheme: task_only
