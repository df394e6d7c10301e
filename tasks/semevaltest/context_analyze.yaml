# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semevaltest_context_analyze
tag: [stance_semevaltest]
dataset_name: semevaltest
scheme: context_analyze
