# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_wtwt_context_question_ll
tag: [stance_wtwt_ll, stance_ll]
stance_dataset: wtwt
scheme: context_question
