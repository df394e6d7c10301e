# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_perspectrum_coda_ll
tag: [stance_perspectrum_ll]
stance_dataset: perspectrum
scheme: coda
