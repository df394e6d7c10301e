# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_srq_cot
tag: [stance_srq, stance]
stance_dataset: srq
scheme: cot
