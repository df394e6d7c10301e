# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_cot_ll
tag: [stance_covidstance_ll]
stance_dataset: covidstance
scheme: cot
