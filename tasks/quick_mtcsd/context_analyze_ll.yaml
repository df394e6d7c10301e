# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_mtcsd_ll
tag: []
stance_dataset: quick_mtcsd
scheme: context_analyze
