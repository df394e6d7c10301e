# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_cot
tag: [stance_covidstance]
stance_dataset: covidstance
scheme: cot
