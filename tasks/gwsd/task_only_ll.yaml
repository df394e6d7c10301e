# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_task_only_ll
tag: [stance_gwsd_ll]
stance_dataset: gwsd
scheme: task_only
