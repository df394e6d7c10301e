# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_task_only
tag: [stance_pstance]
stance_dataset: pstance
scheme: task_only
