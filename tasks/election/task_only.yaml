# Written by tasks/generate.py.
include: ../_generate_yaml
task: stance_election_task_only
tag: [stance_election, stance]
stance_dataset: election
scheme: task_only
