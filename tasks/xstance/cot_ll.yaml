# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_cot_ll
tag: [stance_xstance_ll]
stance_dataset: xstance
scheme: cot
