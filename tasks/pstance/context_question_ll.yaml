# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pstance_context_question_ll
tag: [stance_pstance_ll]
dataset_name: pstance
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
