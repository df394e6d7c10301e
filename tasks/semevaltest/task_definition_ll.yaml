# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_task_definition_ll
tag: [stance_semevaltest_ll]
stance_dataset: semevaltest
scheme: task_definition
