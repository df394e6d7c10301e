# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_vast_ll
tag: []
dataset_name: quick_vast
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
