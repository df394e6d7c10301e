# The default for NLI models and other encoders. To change it, copy this file and pass
# --recipe my_recipe.yaml. docs/reference.md lists each key.
# It was chosen on 200 training rows each of semeval and covidstance, by the scores on other rows
# that are in no test set. There, training the top half gained no more than the top third.
format_version: 2

rank: 16
alpha: 32
dropout: 0.0
layers: all-linear
top_share: 0.33
base_dropout: false

learning_rate: 1.0e-3
schedule: linear
warmup_steps: 8
weight_decay: 0.0
label_smoothing: 0.1
batch_size: 8
epochs: 3
max_rows: 6000

sampling: by_dataset
dataset_weights: {}
stance_weights: {}

validation_rows: 200
evaluate_every: 100
patience: 5

cross_validate_up_to: 500
head_up_to: 80
