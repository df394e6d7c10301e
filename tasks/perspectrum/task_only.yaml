# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_perspectrum_task_only
tag: [stance_perspectrum]
stance_dataset: perspectrum
scheme: task_only
