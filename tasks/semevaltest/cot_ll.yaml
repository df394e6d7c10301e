# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_semevaltest_cot_ll
tag: [stance_semevaltest_ll]
stance_dataset: semevaltest
scheme: cot
