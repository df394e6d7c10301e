# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_task_only_ll
tag: [stance_mtcsd_ll]
dataset_name: mtcsd
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
