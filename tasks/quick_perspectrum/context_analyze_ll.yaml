# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_quick_perspectrum_ll
tag: []
stance_dataset: quick_perspectrum
scheme: context_analyze
