# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_vast
tag: []
dataset_name: quick_vast
scheme: context_analyze
