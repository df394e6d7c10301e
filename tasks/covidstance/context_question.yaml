# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_context_question
tag: [stance_covidstance]
stance_dataset: covidstance
scheme: context_question
