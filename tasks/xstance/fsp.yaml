# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_fsp
tag: [stance_xstance]
stance_dataset: xstance
scheme: fsp
