# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_task_only_ll
tag: [stance_covidstance_ll]
dataset_name: covidstance
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
