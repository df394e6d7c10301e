# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_quick_perspectrum
tag: []
stance_dataset: quick_perspectrum
scheme: context_analyze
