# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_fsp_ll
tag: [stance_covid_ll, stance_ll]
dataset_name: covid
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
