# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_task_only
tag: [stance_wtwt, stance]
stance_dataset: wtwt
scheme: task_only
