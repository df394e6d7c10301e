# Cruickshank and Ng's study: ten models, six datasets, seven schemes. Llama 2 is gated on the Hub.
# To change it, copy this file and run: stance sweep my_sweep.yaml --output runs
format_version: 1
tasks: [stance]
# Fifty tokens for every step, and no second question.
metadata: {stance_protocol: paper}
# Some checkpoints are saved in 32 bits. Even in 16, the 40B model needs about 90 GB.
model_args: {dtype: bfloat16}
models:
  - tiiuae/falcon-7b-instruct
  - {model: tiiuae/falcon-40b-instruct, model_args: &every_gpu {parallelize: true}}
  - declare-lab/flan-alpaca-gpt4-xl
  - {model: declare-lab/flan-alpaca-xxl, model_args: *every_gpu}
  - {model: google/flan-ul2, model_args: *every_gpu}
  - {model: mistralai/Mistral-7B-Instruct-v0.1, apply_chat_template: true}
  - meta-llama/Llama-2-7b-hf
  - {model: meta-llama/Llama-2-7b-chat-hf, apply_chat_template: true}
  - {model: meta-llama/Llama-2-13b-chat-hf, apply_chat_template: true, model_args: *every_gpu}
  - microsoft/phi-2
