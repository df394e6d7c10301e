# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_semevaltest_ll
tag: []
stance_dataset: quick_semevaltest
scheme: context_analyze
