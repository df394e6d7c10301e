# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pheme_task_only
tag: [stance_pheme, stance]
stance_dataset: pheme
scheme: task_only
