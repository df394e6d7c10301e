# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_demo_fsp
tag: [stance_demo]
stance_dataset: demo
scheme: fsp
