# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_vast
tag: []
stance_dataset: quick_vast
scheme: context_analyze
