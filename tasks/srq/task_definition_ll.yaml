# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_srq_task_definition_ll
tag: [stance_srq_ll, stance_ll]
dataset_name: srq
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
