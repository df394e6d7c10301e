# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_demo_fsp_ll
tag: [stance_demo_ll]
stance_dataset: demo
scheme: fsp
