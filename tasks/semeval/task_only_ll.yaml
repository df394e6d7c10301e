# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semeval_task_only_ll
tag: [stance_semeval_ll, stance_ll]
stance_dataset: semeval
scheme: task_only
