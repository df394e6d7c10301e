# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_cot
tag: [stance_gwsd]
stance_dataset: gwsd
scheme: cot
