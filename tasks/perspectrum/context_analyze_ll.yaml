# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_perspectrum_context_analyze_ll
tag: [stance_perspectrum_ll]
dataset_name: perspectrum
scheme: context_analyze
output_type: loglikelihood
generation_kwargs: null
