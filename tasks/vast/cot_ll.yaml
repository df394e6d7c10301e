# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_cot_ll
tag: [stance_vast_ll]
stance_dataset: vast
scheme: cot
