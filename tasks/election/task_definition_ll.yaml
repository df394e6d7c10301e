# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_election_task_definition_ll
tag: [stance_election_ll, stance_ll]
stance_dataset: election
scheme: task_definition
