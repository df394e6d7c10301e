# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_task_definition_ll
tag: [stance_covidstance_ll]
dataset_name: covidstance
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
