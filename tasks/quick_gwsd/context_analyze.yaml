# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_gwsd
tag: []
dataset_name: quick_gwsd
scheme: context_analyze
