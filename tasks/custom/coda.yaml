# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_custom_coda
tag: [stance_custom]
stance_dataset: custom
scheme: coda
