# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_perspectrum_fsp_ll
tag: [stance_perspectrum_ll]
dataset_name: perspectrum
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
