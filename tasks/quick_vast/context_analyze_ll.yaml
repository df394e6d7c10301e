# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_vast_ll
tag: []
stance_dataset: quick_vast
scheme: context_analyze
