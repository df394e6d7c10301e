# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_context_analyze_ll
tag: [stance_covidstance_ll]
dataset_name: covidstance
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
