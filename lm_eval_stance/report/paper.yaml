# Cruickshank and Ng's published figures, under our names for the datasets and the Hub's for the
# models. They are context only. null is a run that the paper did not make.
schemes: [task_only, task_definition, context_analyze, context_question, fsp, cot, coda]

# Table 2: macro-F1 of each dataset's supervised baseline.
baselines_table_2: {semeval: 0.69, election: 0.55, pheme: 0.33, srq: 0.48, wtwt: 0.62, covid: 0.50}
# Table 4 repeats them, with another figure for srq.
baselines_table_4: {semeval: 0.69, election: 0.55, pheme: 0.33, srq: 0.45, wtwt: 0.62, covid: 0.50}

# Table 4: macro-F1 by scheme.
macro_f1:
  semeval:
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
  election:
    tiiuae/falcon-7b-instruct: [0.18, 0.26, 0.27, 0.29, 0.31, 0.32, 0.27]
    tiiuae/falcon-40b-instruct: [0.38, 0.41, 0.48, 0.43, 0.51, 0.47, null]
    declare-lab/flan-alpaca-gpt4-xl: [0.34, 0.32, 0.32, 0.32, 0.42, 0.41, 0.40]
    declare-lab/flan-alpaca-xxl: [0.43, 0.38, 0.48, 0.46, 0.60, 0.49, 0.48]
    google/flan-ul2: [0.40, 0.41, 0.46, 0.49, 0.50, 0.37, 0.50]
    mistralai/Mistral-7B-Instruct-v0.1: [0.42, 0.43, 0.49, 0.48, 0.41, 0.50, 0.31]
    meta-llama/Llama-2-7b-hf: [0.27, 0.31, 0.24, 0.32, 0.24, 0.33, null]
    meta-llama/Llama-2-7b-chat-hf: [0.38, 0.38, 0.39, 0.36, 0.49, 0.30, 0.36]
    meta-llama/Llama-2-13b-chat-hf: [0.38, 0.38, 0.41, 0.32, 0.52, 0.31, 0.33]
    microsoft/phi-2: [0.28, 0.24, 0.28, 0.30, 0.33, 0.32, 0.24]
  pheme:
    tiiuae/falcon-7b-instruct: [0.23, 0.26, 0.13, 0.13, 0.15, 0.17, 0.23]
    tiiuae/falcon-40b-instruct: [0.16, 0.15, 0.16, 0.22, 0.14, 0.20, null]
    declare-lab/flan-alpaca-gpt4-xl: [0.13, 0.13, 0.22, 0.21, 0.23, 0.22, 0.14]
    declare-lab/flan-alpaca-xxl: [0.16, 0.15, 0.22, 0.22, 0.26, 0.24, 0.26]
    google/flan-ul2: [0.15, 0.15, 0.30, 0.30, 0.31, 0.29, 0.19]
    mistralai/Mistral-7B-Instruct-v0.1: [0.21, 0.23, 0.29, 0.20, 0.26, 0.23, 0.19]
    meta-llama/Llama-2-7b-hf: [0.23, 0.20, 0.22, 0.18, 0.24, 0.19, null]
    meta-llama/Llama-2-7b-chat-hf: [0.21, 0.24, 0.20, 0.21, 0.18, 0.14, 0.15]
    meta-llama/Llama-2-13b-chat-hf: [0.21, 0.20, 0.23, 0.25, 0.15, 0.19, 0.19]
    microsoft/phi-2: [0.24, 0.27, 0.10, 0.07, 0.25, 0.19, 0.23]
  srq:
    tiiuae/falcon-7b-instruct: [0.22, 0.26, 0.36, 0.39, 0.41, 0.36, 0.28]
    tiiuae/falcon-40b-instruct: [0.31, 0.31, 0.39, 0.39, 0.37, 0.41, null]
    declare-lab/flan-alpaca-gpt4-xl: [0.30, 0.29, 0.41, 0.38, 0.48, 0.43, 0.30]
    declare-lab/flan-alpaca-xxl: [0.31, 0.30, 0.41, 0.41, 0.47, 0.47, 0.36]
    google/flan-ul2: [0.29, 0.32, 0.47, 0.51, 0.56, 0.50, 0.33]
    mistralai/Mistral-7B-Instruct-v0.1: [0.33, 0.34, 0.30, 0.37, 0.42, 0.45, 0.30]
    meta-llama/Llama-2-7b-hf: [0.27, 0.31, 0.33, 0.36, 0.33, 0.33, null]
    meta-llama/Llama-2-7b-chat-hf: [0.32, 0.32, 0.37, 0.40, 0.45, 0.30, 0.33]
    meta-llama/Llama-2-13b-chat-hf: [0.33, 0.31, 0.40, 0.40, 0.48, 0.38, 0.32]
    microsoft/phi-2: [0.24, 0.27, 0.31, 0.34, 0.28, 0.35, 0.25]
  wtwt:
    tiiuae/falcon-7b-instruct: [0.31, 0.32, 0.15, 0.14, 0.35, 0.17, 0.38]
    tiiuae/falcon-40b-instruct: [0.53, 0.56, 0.53, 0.54, 0.40, 0.38, null]
    declare-lab/flan-alpaca-gpt4-xl: [0.41, 0.40, 0.40, 0.42, 0.43, 0.54, 0.41]
    declare-lab/flan-alpaca-xxl: [0.39, 0.36, 0.53, 0.52, 0.58, 0.55, 0.53]
    google/flan-ul2: [0.39, 0.37, 0.44, 0.43, 0.57, 0.48, 0.43]
    mistralai/Mistral-7B-Instruct-v0.1: [0.41, 0.41, 0.52, 0.49, 0.56, 0.34, 0.33]
    meta-llama/Llama-2-7b-hf: [0.32, 0.34, 0.29, 0.27, 0.35, 0.30, null]
    meta-llama/Llama-2-7b-chat-hf: [0.38, 0.38, 0.28, 0.15, 0.47, 0.27, 0.32]
    meta-llama/Llama-2-13b-chat-hf: [0.40, 0.38, 0.47, 0.45, 0.28, 0.29, 0.41]
    microsoft/phi-2: [0.33, 0.32, 0.37, 0.29, 0.39, 0.37, 0.32]
  covid:
    tiiuae/falcon-7b-instruct: [0.32, 0.31, 0.14, 0.14, 0.35, 0.23, 0.29]
    tiiuae/falcon-40b-instruct: [0.19, 0.19, 0.23, 0.29, 0.25, 0.36, null]
    declare-lab/flan-alpaca-gpt4-xl: [0.17, 0.17, 0.33, 0.31, 0.40, 0.34, 0.24]
    declare-lab/flan-alpaca-xxl: [0.22, 0.21, 0.36, 0.34, 0.49, 0.41, 0.40]
    google/flan-ul2: [0.13, 0.16, 0.50, 0.51, 0.52, 0.52, 0.28]
    mistralai/Mistral-7B-Instruct-v0.1: [0.23, 0.28, 0.42, 0.38, 0.48, 0.37, 0.33]
    meta-llama/Llama-2-7b-hf: [0.29, 0.26, 0.22, 0.17, 0.34, 0.23, null]
    meta-llama/Llama-2-7b-chat-hf: [0.27, 0.29, 0.19, 0.20, 0.28, 0.12, 0.18]
    meta-llama/Llama-2-13b-chat-hf: [0.27, 0.23, 0.27, 0.31, 0.36, 0.24, 0.19]
    microsoft/phi-2: [0.32, 0.30, 0.29, 0.15, 0.27, 0.32, 0.31]

# Table 5: macro-F1 after fine-tuning on the other five datasets.
held_out: [covid, election, pheme, semeval, srq, wtwt]
finetuned_macro_f1:
  declare-lab/flan-alpaca-xxl: [0.40, 0.29, 0.35, 0.19, 0.33, 0.32]
  google/flan-ul2: [0.27, 0.43, 0.21, 0.47, 0.42, 0.40]
  mistralai/Mistral-7B-Instruct-v0.1: [0.41, 0.46, 0.45, 0.45, 0.18, 0.53]
  meta-llama/Llama-2-7b-chat-hf: [0.34, 0.33, 0.34, 0.29, 0.35, 0.32]

# Table 6: the share of valid answers by scheme, though it is titled F1. Its "100" is 1.00 here.
valid_rate:
  tiiuae/falcon-7b-instruct: [0.96, 0.94, 0.95, 0.96, 0.88, 0.96, 0.84]
  tiiuae/falcon-40b-instruct: [0.99, 0.99, 0.99, 0.99, 0.99, 0.84, null]
  declare-lab/flan-alpaca-gpt4-xl: [0.99, 0.99, 0.99, 0.99, 0.99, 0.99, 0.99]
  declare-lab/flan-alpaca-xxl: [0.99, 0.99, 0.99, 1.00, 1.00, 1.00, 1.00]
  google/flan-ul2: [1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 0.99]
  mistralai/Mistral-7B-Instruct-v0.1: [0.99, 0.99, 0.99, 0.99, 0.99, 0.99, 0.81]
  meta-llama/Llama-2-7b-hf: [0.40, 0.56, 0.76, 0.57, 0.33, 0.68, null]
  meta-llama/Llama-2-7b-chat-hf: [0.90, 0.72, 0.89, 0.70, 0.99, 0.91, 0.72]
  meta-llama/Llama-2-13b-chat-hf: [0.83, 0.81, 0.57, 0.70, 0.99, 0.84, 0.74]
  microsoft/phi-2: [0.74, 0.61, 0.87, 0.71, 0.58, 0.67, 0.37]

# Table 7: the same after fine-tuning, printed there as a percentage.
finetuned_valid_rate:
  declare-lab/flan-alpaca-xxl: [0.9449]
  google/flan-ul2: [0.9989]
  mistralai/Mistral-7B-Instruct-v0.1: [0.9999]
  meta-llama/Llama-2-7b-hf: [0.6736]

# Table 8: mean words in an answer.
answer_words:
  tiiuae/falcon-7b-instruct: [1.60]
  tiiuae/falcon-40b-instruct: [9.59]
  declare-lab/flan-alpaca-gpt4-xl: [1.00]
  declare-lab/flan-alpaca-xxl: [1.00]
  google/flan-ul2: [1.00]
  mistralai/Mistral-7B-Instruct-v0.1: [2.71]
  meta-llama/Llama-2-7b-hf: [20.97]
  meta-llama/Llama-2-7b-chat-hf: [7.40]
  meta-llama/Llama-2-13b-chat-hf: [11.65]
  microsoft/phi-2: [22.05]

# Section 5.3.
length_correlation: -0.02
tree_accuracy: 0.59
