# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_mtcsd
tag: []
stance_dataset: quick_mtcsd
scheme: context_analyze
