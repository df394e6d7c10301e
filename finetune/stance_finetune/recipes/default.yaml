# To change the recipe, copy this file and pass --recipe my_recipe.yaml. A key that you leave out
# keeps the value here. docs/finetuning.md explains each key.
format_version: 1

rank: 16
alpha: 32
dropout: 0.0
layers: all-linear
base_dropout: false

learning_rate: 1.0e-3
schedule: linear
warmup_steps: 20
weight_decay: 0.0
batch_size: 8
epochs: 3
max_rows: 4000

sampling: balanced
dataset_weights: {}
stance_weights: {neutral: 0.5}

validation_rows: 200
evaluate_every: 100
patience: 5
