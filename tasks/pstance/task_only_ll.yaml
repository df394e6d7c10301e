# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pstance_task_only_ll
tag: [stance_pstance_ll]
dataset_name: pstance
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
