# The default for generative models. To change it, copy this file and pass --recipe my_recipe.yaml.
# A key that you leave out keeps the value here. docs/reference.md lists each key.
format_version: 2

rank: 16
alpha: 32
dropout: 0.0
layers: all-linear
top_share: 1.0
base_dropout: false

learning_rate: 1.0e-3
schedule: linear
warmup_steps: 20
weight_decay: 0.0
batch_size: 8
epochs: 3
max_rows: 4000

sampling: by_dataset
dataset_weights: {}
stance_weights: {}

validation_rows: 200
evaluate_every: 100
patience: 5

cross_validate_up_to: 500
