# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_fsp_ll
tag: [stance_covidstance_ll]
dataset_name: covidstance
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
