# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_wtwt_context_question
tag: [stance_wtwt, stance]
stance_dataset: wtwt
scheme: context_question
