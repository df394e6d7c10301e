# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pheme_task_definition_ll
tag: [stance_pheme_ll, stance_ll]
stance_dataset: pheme
scheme: task_definition
