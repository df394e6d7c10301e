# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_covidstance_coda
tag: [stance_covidstance]
stance_dataset: covidstance
scheme: coda
