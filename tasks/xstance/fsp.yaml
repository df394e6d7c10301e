# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_fsp
tag: [stance_xstance]
dataset_name: xstance
scheme: fsp
