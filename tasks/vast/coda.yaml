# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_coda
tag: [stance_vast]
stance_dataset: vast
scheme: coda
