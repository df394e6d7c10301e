# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_cot_ll
tag: [stance_gwsd_ll]
stance_dataset: gwsd
scheme: cot
