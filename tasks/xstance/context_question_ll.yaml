# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_context_question_ll
tag: [stance_xstance_ll]
stance_dataset: xstance
scheme: context_question
