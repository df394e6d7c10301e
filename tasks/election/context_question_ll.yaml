# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_election_context_question_ll
tag: [stance_election_ll, stance_ll]
dataset_name: election
scheme: context_question
output_type: loglikelihood
generation_kwargs: null
