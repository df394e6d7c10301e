# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_perspectrum_context_analyze
tag: [stance_perspectrum]
stance_dataset: perspectrum
scheme: context_analyze
