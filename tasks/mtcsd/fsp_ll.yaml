# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_mtcsd_fsp_ll
tag: [stance_mtcsd_ll]
dataset_name: mtcsd
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
