# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_semevaltest_coda
tag: [stance_semevaltest]
stance_dataset: semevaltest
scheme: coda
