# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_coda
tag: [stance_wtwt, stance]
dataset_name: wtwt
scheme: coda
