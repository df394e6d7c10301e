# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_cot
tag: [stance_vast]
stance_dataset: vast
scheme: cot
