# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_context_analyze_ll
tag: [stance_semevaltest_ll]
dataset_name: semevaltest
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
