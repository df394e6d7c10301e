# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semeval_context_question_ll
tag: [stance_semeval_ll, stance_ll]
dataset_name: semeval
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
