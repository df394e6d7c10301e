# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_context_question_ll
tag: [stance_semevaltest_ll]
dataset_name: semevaltest
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
