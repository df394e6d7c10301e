# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_cstance_task_only_ll
tag: [stance_cstance_ll]
dataset_name: cstance
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
