# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_election_task_definition_ll
tag: [stance_election_ll, stance_ll]
dataset_name: election
scheme: task_definition
output_type: loglikelihood
generation_kwargs: null
