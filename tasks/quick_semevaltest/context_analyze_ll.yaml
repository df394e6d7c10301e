# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_semevaltest_ll
tag: []
dataset_name: quick_semevaltest
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
