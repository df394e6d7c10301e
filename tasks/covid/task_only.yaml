# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covid_task_only
tag: [stance_covid, stance]
stance_dataset: covid
scheme: task_only
