# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_cstance_context_question
tag: [stance_cstance]
stance_dataset: cstance
scheme: context_question
