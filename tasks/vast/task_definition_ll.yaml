# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_task_definition_ll
tag: [stance_vast_ll]
dataset_name: vast
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
