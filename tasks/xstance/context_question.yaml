# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_xstance_context_question
tag: [stance_xstance]
dataset_name: xstance
scheme: context_question
