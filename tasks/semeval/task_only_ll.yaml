# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semeval_task_only_ll
tag: [stance_semeval_ll, stance_ll]
dataset_name: semeval
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
