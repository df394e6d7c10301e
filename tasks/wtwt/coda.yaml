# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_coda
tag: [stance_wtwt, stance]
stance_dataset: wtwt
scheme: coda
