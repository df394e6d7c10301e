# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_context_analyze
tag: [stance_gwsd]
stance_dataset: gwsd
scheme: context_analyze
