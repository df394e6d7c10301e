# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_election_context_analyze
tag: [stance_election, stance]
stance_dataset: election
scheme: context_analyze
