# Written by tasks/generate.py.
include: ../_likelihood_yaml
task: stance_election_fsp_ll
tag: [stance_election_ll, stance_ll]
dataset_name: election
scheme: fsp
output_type: loglikelihood
generation_kwargs: null
