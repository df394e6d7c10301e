# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_task_only_ll
tag: [stance_custom_ll]
dataset_name: custom
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
