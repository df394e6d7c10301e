# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_task_only_ll
tag: [stance_semevaltest_ll]
dataset_name: semevaltest
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
