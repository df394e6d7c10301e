# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_custom_task_definition_ll
tag: [stance_custom_ll]
dataset_name: custom
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
