# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_context_question_ll
tag: [stance_gwsd_ll]
stance_dataset: gwsd
scheme: context_question
