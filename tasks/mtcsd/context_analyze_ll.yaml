# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_context_analyze_ll
tag: [stance_mtcsd_ll]
stance_dataset: mtcsd
scheme: context_analyze
