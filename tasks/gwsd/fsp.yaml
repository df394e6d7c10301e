# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_fsp
tag: [stance_gwsd]
dataset_name: gwsd
scheme: fsp
