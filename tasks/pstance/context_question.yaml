# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pstance_context_question
tag: [stance_pstance]
stance_dataset: pstance
scheme: context_question
