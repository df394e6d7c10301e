# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_mtcsd_context_question
tag: [stance_mtcsd]
stance_dataset: mtcsd
scheme: context_question
