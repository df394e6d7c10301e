# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_xstance_task_only_ll
tag: [stance_xstance_ll]
dataset_name: xstance
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
