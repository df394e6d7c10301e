# Cruickshank and Ng, section 4.3. To change it, copy this file and pass --recipe my_recipe.yaml.
# docs/reference.md lists each key.
format_version: 1

rank: 16
alpha: 1
dropout: 0.1
layers: attention
base_dropout: true

learning_rate: 1.0e-5
schedule: linear
warmup_steps: 100
weight_decay: 0.0 # not in the paper: the Trainer's default
batch_size: 8 # not in the paper: the Trainer's default
epochs: 3
max_rows: null

sampling: natural
dataset_weights: {}
stance_weights: {}

validation_rows: 200
evaluate_every: 100
patience: 5
