# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_gwsd_context_analyze
tag: [stance_gwsd]
dataset_name: gwsd
scheme: context_analyze
