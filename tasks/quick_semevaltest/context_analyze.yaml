# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_semevaltest
tag: []
dataset_name: quick_semevaltest
scheme: context_analyze
