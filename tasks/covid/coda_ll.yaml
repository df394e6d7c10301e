# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_coda_ll
tag: [stance_covid_ll, stance_ll]
stance_dataset: covid
scheme: coda
