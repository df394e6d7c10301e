# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_context_question_ll
tag: [stance_semevaltest_ll]
stance_dataset: semevaltest
scheme: context_question
