# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_cstance_fsp
tag: [stance_cstance]
stance_dataset: cstance
scheme: fsp
