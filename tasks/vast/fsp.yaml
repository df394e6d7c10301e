# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_fsp
tag: [stance_vast]
dataset_name: vast
scheme: fsp
