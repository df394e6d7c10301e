# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_gwsd_ll
tag: []
stance_dataset: quick_gwsd
scheme: context_analyze
