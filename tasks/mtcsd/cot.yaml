# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_mtcsd_cot
tag: [stance_mtcsd]
dataset_name: mtcsd
scheme: cot
