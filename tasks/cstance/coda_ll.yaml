# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_cstance_coda_ll
tag: [stance_cstance_ll]
stance_dataset: cstance
scheme: coda
