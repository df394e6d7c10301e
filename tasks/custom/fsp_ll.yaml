# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_fsp_ll
tag: [stance_custom_ll]
dataset_name: custom
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
