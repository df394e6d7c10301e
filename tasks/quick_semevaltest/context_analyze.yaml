# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_semevaltest
tag: []
stance_dataset: quick_semevaltest
scheme: context_analyze
