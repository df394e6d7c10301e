# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_context_analyze
tag: [stance_vast]
dataset_name: vast
scheme: context_analyze
