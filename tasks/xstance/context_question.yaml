# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_context_question
tag: [stance_xstance]
stance_dataset: xstance
scheme: context_question
