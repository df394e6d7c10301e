# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_cot_ll
tag: [stance_mtcsd_ll]
stance_dataset: mtcsd
scheme: cot
