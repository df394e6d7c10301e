# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_context_question
tag: [stance_covidstance]
dataset_name: covidstance
scheme: context_question
