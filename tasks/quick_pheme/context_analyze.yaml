# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_pheme
tag: []
dataset_name: quick_pheme
scheme: context_analyze
