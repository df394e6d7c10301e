# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_task_only_ll
tag: [stance_covid_ll, stance_ll]
dataset_name: covid
scheme: task_only
output_type: loglikelihood
generation_kwargs: null
