# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_context_question_ll
tag: [stance_vast_ll]
dataset_name: vast
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
