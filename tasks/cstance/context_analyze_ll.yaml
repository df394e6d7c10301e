# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_cstance_context_analyze_ll
tag: [stance_cstance_ll]
dataset_name: cstance
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
