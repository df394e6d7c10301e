# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_cot_ll
tag: [stance_covid_ll, stance_ll]
stance_dataset: covid
scheme: cot
