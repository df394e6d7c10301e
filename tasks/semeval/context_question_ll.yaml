# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semeval_context_question_ll
tag: [stance_semeval_ll, stance_ll]
stance_dataset: semeval
scheme: context_question
