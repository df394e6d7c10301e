# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_task_only_ll
tag: [stance_xstance_ll]
stance_dataset: xstance
scheme: task_only
