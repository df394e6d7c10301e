# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_perspectrum_task_definition_ll
tag: [stance_perspectrum_ll]
stance_dataset: perspectrum
scheme: task_definition
