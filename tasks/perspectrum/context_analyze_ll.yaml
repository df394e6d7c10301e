# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_perspectrum_context_analyze_ll
tag: [stance_perspectrum_ll]
stance_dataset: perspectrum
scheme: context_analyze
