# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_demo_fsp_ll
tag: [stance_demo_ll]
dataset_name: demo
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
