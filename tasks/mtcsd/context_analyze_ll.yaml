# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_context_analyze_ll
tag: [stance_mtcsd_ll]
dataset_name: mtcsd
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
