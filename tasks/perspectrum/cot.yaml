# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_perspectrum_cot
tag: [stance_perspectrum]
stance_dataset: perspectrum
scheme: cot
