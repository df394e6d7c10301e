# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_wtwt_context_question_ll
tag: [stance_wtwt_ll, stance_ll]
dataset_name: wtwt
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
