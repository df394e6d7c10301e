# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_srq_task_definition_ll
tag: [stance_srq_ll, stance_ll]
stance_dataset: srq
scheme: task_definition
