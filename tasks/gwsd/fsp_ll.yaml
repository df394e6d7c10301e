# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_fsp_ll
tag: [stance_gwsd_ll]
dataset_name: gwsd
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
