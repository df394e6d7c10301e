# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pstance_fsp_ll
tag: [stance_pstance_ll]
dataset_name: pstance
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
