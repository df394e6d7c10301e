# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_srq_fsp
tag: [stance_srq, stance]
dataset_name: srq
scheme: fsp
