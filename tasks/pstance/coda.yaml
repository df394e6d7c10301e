# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_coda
tag: [stance_pstance]
dataset_name: pstance
scheme: coda
