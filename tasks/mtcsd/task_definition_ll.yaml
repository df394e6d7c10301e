# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_task_definition_ll
tag: [stance_mtcsd_ll]
dataset_name: mtcsd
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
