# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semevaltest_task_only
tag: [stance_semevaltest]
stance_dataset: semevaltest
scheme: task_only
