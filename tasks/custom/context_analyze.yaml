# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_custom_context_analyze
tag: [stance_custom]
stance_dataset: custom
scheme: context_analyze
