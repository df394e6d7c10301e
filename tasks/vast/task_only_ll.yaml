# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_vast_task_only_ll
tag: [stance_vast_ll]
dataset_name: vast
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
