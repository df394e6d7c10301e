# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semeval_fsp_ll
tag: [stance_semeval_ll, stance_ll]
dataset_name: semeval
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
