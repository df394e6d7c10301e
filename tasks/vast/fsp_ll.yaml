# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_fsp_ll
tag: [stance_vast_ll]
dataset_name: vast
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
