# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semeval_fsp
tag: [stance_semeval, stance]
dataset_name: semeval
scheme: fsp
