# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_pheme
tag: []
stance_dataset: quick_pheme
scheme: context_analyze
