# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_task_definition_ll
tag: [stance_covid_ll, stance_ll]
stance_dataset: covid
scheme: task_definition
