# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_fsp_ll
tag: [stance_xstance_ll]
dataset_name: xstance
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
