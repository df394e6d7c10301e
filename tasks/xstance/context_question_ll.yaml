# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_context_question_ll
tag: [stance_xstance_ll]
dataset_name: xstance
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
