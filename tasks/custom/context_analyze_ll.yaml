# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_context_analyze_ll
tag: [stance_custom_ll]
stance_dataset: custom
scheme: context_analyze
