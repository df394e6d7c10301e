# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_gwsd_task_only_ll
tag: [stance_gwsd_ll]
dataset_name: gwsd
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
