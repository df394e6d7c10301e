# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_cot
tag: [stance_pstance]
stance_dataset: pstance
scheme: cot
