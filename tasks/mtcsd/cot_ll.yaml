# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_cot_ll
tag: [stance_mtcsd_ll]
dataset_name: mtcsd
scheme: cot
