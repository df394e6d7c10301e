# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_perspectrum
tag: []
dataset_name: quick_perspectrum
scheme: context_analyze
