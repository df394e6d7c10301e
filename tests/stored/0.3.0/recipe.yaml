format_version: 1
rank: 2
layers: attention
batch_size: 4
epochs: 1
sampling: natural
warmup_steps: 0
learning_rate: 0.01
