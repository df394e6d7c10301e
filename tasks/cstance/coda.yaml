# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_cstance_coda
tag: [stance_cstance]
dataset_name: cstance
scheme: coda
