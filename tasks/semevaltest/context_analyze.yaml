# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semevaltest_context_analyze
tag: [stance_semevaltest]
stance_dataset: semevaltest
scheme: context_analyze
