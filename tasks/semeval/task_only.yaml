# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semeval_task_only
tag: [stance_semeval, stance]
stance_dataset: semeval
scheme: task_only
