# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_task_only_ll
tag: [stance_vast_ll]
stance_dataset: vast
scheme: task_only
