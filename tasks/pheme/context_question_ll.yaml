# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pheme_context_question_ll
tag: [stance_pheme_ll, stance_ll]
stance_dataset: pheme
scheme: context_question
