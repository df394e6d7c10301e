# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_vast_context_analyze
tag: [stance_vast]
stance_dataset: vast
scheme: context_analyze
