# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_gwsd_ll
tag: []
dataset_name: quick_gwsd
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
