# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_gwsd
tag: []
stance_dataset: quick_gwsd
scheme: context_analyze
