# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_covid_context_question_ll
tag: [stance_covid_ll, stance_ll]
stance_dataset: covid
scheme: context_question
