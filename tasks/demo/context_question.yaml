# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_demo_context_question
tag: [stance_demo]
stance_dataset: demo
scheme: context_question
