# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_task_only_ll
tag: [stance_custom_ll]
stance_dataset: custom
scheme: task_only
