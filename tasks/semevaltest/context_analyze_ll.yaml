# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_context_analyze_ll
tag: [stance_semevaltest_ll]
stance_dataset: semevaltest
scheme: context_analyze
