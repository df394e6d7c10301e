# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_coda
tag: [stance_pstance]
stance_dataset: pstance
scheme: coda
