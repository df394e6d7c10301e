# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_task_definition_ll
tag: [stance_xstance_ll]
dataset_name: xstance
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
