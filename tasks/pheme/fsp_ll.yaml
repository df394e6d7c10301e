# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_pheme_fsp_ll
tag: [stance_pheme_ll, stance_ll]
dataset_name: pheme
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
