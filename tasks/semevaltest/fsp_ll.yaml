# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_fsp_ll
tag: [stance_semevaltest_ll]
dataset_name: semevaltest
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
