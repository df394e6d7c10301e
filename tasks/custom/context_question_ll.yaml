# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_context_question_ll
tag: [stance_custom_ll]
stance_dataset: custom
scheme: context_question
