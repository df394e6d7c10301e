# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_pheme_ll
tag: []
stance_dataset: quick_pheme
scheme: context_analyze
