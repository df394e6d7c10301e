# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_custom_coda
tag: [stance_custom]
dataset_name: custom
scheme: coda
