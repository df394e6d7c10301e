# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_pheme_ll
tag: []
dataset_name: quick_pheme
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
