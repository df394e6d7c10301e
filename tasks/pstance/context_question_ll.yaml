# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pstance_context_question_ll
tag: [stance_pstance_ll]
stance_dataset: pstance
scheme: context_question
