# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_cstance_fsp_ll
tag: [stance_cstance_ll]
dataset_name: cstance
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
