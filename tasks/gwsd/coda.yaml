# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_coda
tag: [stance_gwsd]
stance_dataset: gwsd
scheme: coda
