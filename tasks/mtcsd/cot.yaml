# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_mtcsd_cot
tag: [stance_mtcsd]
stance_dataset: mtcsd
scheme: cot
