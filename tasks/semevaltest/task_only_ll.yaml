# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_task_only_ll
tag: [stance_semevaltest_ll]
stance_dataset: semevaltest
scheme: task_only
