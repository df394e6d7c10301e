# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_task_definition
tag: [stance_wtwt, stance]
stance_dataset: wtwt
scheme: task_definition
