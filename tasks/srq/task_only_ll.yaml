# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_srq_task_only_ll
tag: [stance_srq_ll, stance_ll]
dataset_name: srq
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
