# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_coda
tag: [stance_xstance]
stance_dataset: xstance
scheme: coda
