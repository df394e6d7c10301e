# Cruickshank and Ng's study: ten models, six datasets, seven schemes. Llama 2 is gated on the Hub.
# To change it, copy this file and run: stance sweep my_sweep.yaml --output runs
format_version: 1
tasks: [stance]
models:
  - tiiuae/falcon-7b-instruct
  - tiiuae/falcon-40b-instruct
  - declare-lab/flan-alpaca-gpt4-xl
  - declare-lab/flan-alpaca-xxl
  - google/flan-ul2
  - mistralai/Mistral-7B-Instruct-v0.1
  - meta-llama/Llama-2-7b-hf
  - meta-llama/Llama-2-7b-chat-hf
  - meta-llama/Llama-2-13b-chat-hf
  - microsoft/phi-2
