# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_coda_ll
tag: [stance_custom_ll]
stance_dataset: custom
scheme: coda
