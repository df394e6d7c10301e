# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_context_analyze_ll
tag: [stance_gwsd_ll]
dataset_name: gwsd
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
