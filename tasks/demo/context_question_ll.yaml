# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_demo_context_question_ll
tag: [stance_demo_ll]
dataset_name: demo
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
