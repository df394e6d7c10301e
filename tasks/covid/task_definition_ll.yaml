# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_task_definition_ll
tag: [stance_covid_ll, stance_ll]
dataset_name: covid
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
