# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_task_only
tag: [stance_wtwt, stance]
dataset_name: wtwt
scheme: task_only
