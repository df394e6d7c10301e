# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covidstance_coda_ll
tag: [stance_covidstance_ll]
stance_dataset: covidstance
scheme: coda
