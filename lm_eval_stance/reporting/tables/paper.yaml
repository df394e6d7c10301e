# Cruickshank and Ng's macro-F1 on semeval (their table 4), under the Hub's names for the models.
# The columns are the seven schemes, in order. null is a run that the paper did not make.
tiiuae/falcon-7b-instruct: [0.40, 0.40, 0.24, 0.23, 0.36, 0.28, 0.33]
tiiuae/falcon-40b-instruct: [0.40, 0.40, 0.60, 0.58, 0.52, 0.44, null]
declare-lab/flan-alpaca-gpt4-xl: [0.40, 0.40, 0.54, 0.54, 0.60, 0.60, 0.56]
declare-lab/flan-alpaca-xxl: [0.40, 0.40, 0.64, 0.63, 0.63, 0.58, 0.61]
google/flan-ul2: [0.40, 0.41, 0.68, 0.67, 0.67, 0.54, 0.69]
mistralai/Mistral-7B-Instruct-v0.1: [0.42, 0.39, 0.51, 0.53, 0.47, 0.50, 0.31]
meta-llama/Llama-2-7b-hf: [0.29, 0.34, 0.28, 0.34, 0.19, 0.31, null]
meta-llama/Llama-2-7b-chat-hf: [0.38, 0.32, 0.42, 0.44, 0.46, 0.28, 0.38]
meta-llama/Llama-2-13b-chat-hf: [0.34, 0.37, 0.41, 0.33, 0.44, 0.27, 0.38]
microsoft/phi-2: [0.26, 0.21, 0.26, 0.29, 0.24, 0.30, 0.26]
