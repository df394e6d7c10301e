# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_perspectrum_fsp
tag: [stance_perspectrum]
stance_dataset: perspectrum
scheme: fsp
