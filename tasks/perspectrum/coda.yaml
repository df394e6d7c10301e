# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_perspectrum_coda
tag: [stance_perspectrum]
stance_dataset: perspectrum
scheme: coda
