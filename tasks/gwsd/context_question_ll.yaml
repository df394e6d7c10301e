# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_context_question_ll
tag: [stance_gwsd_ll]
dataset_name: gwsd
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
