# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semeval_cot
tag: [stance_semeval, stance]
stance_dataset: semeval
scheme: cot
