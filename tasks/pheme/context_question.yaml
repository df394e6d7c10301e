# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_pheme_context_question
tag: [stance_pheme, stance]
stance_dataset: pheme
scheme: context_question
