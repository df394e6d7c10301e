"""Tiny random models, and plain transformers as the reference for what they should answer."""

from functools import cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
)

import lm_eval_stance

CHAT_TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
_DECODER = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 2048,
    "initializer_range": 0.3,  # large, so that the output depends on every token and position
}
_LLAMA_LIKE = _DECODER | {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
_IDS = {"vocab_size": 500, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
_SLIDING = _LLAMA_LIKE | {"sliding_window": 16}  # far shorter than a prompt
_MIXED = _SLIDING | {"layer_types": ["sliding_attention", "full_attention"]}
_UNTIED = {"tie_word_embeddings": False}  # or a random Gemma only repeats its last token
_SWITCHED_ON = {"use_sliding_window": True}
_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
_QWEN_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_QWEN_EXPERTS |= {"shared_expert_intermediate_size": 16}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
_VISION |= {"num_attention_heads": 1}
_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
_T5 |= {"decoder_start_token_id": 0, "initializer_factor": 3.0}


def longrope(threshold):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    return {
        "original_max_position_embeddings": threshold,
        "rope_parameters": {"rope_type": "longrope", "rope_theta": 10_000.0, **factors},
    }


# name: (model type, config)
TUNED = {
    **{
        name: (name, _LLAMA_LIKE)
        for name in ("llama", "gemma", "granite", "olmo2", "phi", "phi3", "qwen2", "qwen3")
    },
    "mistral": ("mistral", _LLAMA_LIKE | {"sliding_window": None}),
    **{f"{name}_sliding": (name, _SLIDING) for name in ("mistral", "phi3")},
    **{name: (name, _MIXED | _UNTIED) for name in ("gemma2", "gemma3_text", "ministral", "olmo3")},
    "smollm3": ("smollm3", _MIXED | _SWITCHED_ON),
    "qwen2_sliding": ("qwen2", _MIXED | _SWITCHED_ON),
    "gemma3": (
        "gemma3",
        {"text_config": _MIXED | _IDS, "vision_config": _VISION} | _UNTIED | _DECODER,
    ),
    "phi3_longrope": ("phi3", _LLAMA_LIKE | longrope(1024)),
    "mixtral": ("mixtral", _SLIDING | _EXPERTS),
    "gpt_oss": ("gpt_oss", _MIXED | _EXPERTS),
    "granitemoe": ("granitemoe", _LLAMA_LIKE | _EXPERTS),
    "olmoe": ("olmoe", _LLAMA_LIKE | _QWEN_EXPERTS),
    "qwen2_moe": ("qwen2_moe", _MIXED | _SWITCHED_ON | _QWEN_EXPERTS),
    "qwen3_moe": ("qwen3_moe", _SLIDING | _SWITCHED_ON | _QWEN_EXPERTS),
    "gpt2": ("gpt2", _DECODER),
    "gpt_neox": ("gpt_neox", _DECODER | {"intermediate_size": 48}),
    "falcon": ("falcon", _DECODER),
    "falcon_40b": ("falcon", _DECODER | {"new_decoder_architecture": True, "num_kv_heads": 2}),
    "t5": ("t5", _T5),
}
PLAIN = {
    "llama_stray_window": ("llama", _SLIDING),  # which its cache heeds, and its mask does not
    "falcon_alibi": ("falcon", _DECODER | {"alibi": True}),
    "lfm2_hybrid": ("lfm2", _LLAMA_LIKE | {"layer_types": ["conv", "full_attention"]}),
    "bart": (
        "bart",
        {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3}
        | {"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "forced_eos_token_id": None},
    ),
}


@cache
def _trained_bpe():
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    package = Path(lm_eval_stance.__file__).parent
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<pad>", "</s>", "<|turn|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    # A wording that never changes, or each edit of ours would make every tiny model another.
    wording = Path(__file__).with_name("stored") / "0.3.0/wording.yaml"
    bpe.train([str(package / "datasets/demo.tsv"), str(wording)], trainer)
    return bpe.to_str()


def tokenizer(chat_template=CHAT_TEMPLATE):
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained_bpe()),
        pad_token="<pad>",
        eos_token="</s>",
        chat_template=chat_template,
    )


def build(name, seed=0, **changes):
    model_type, settings = (TUNED | PLAIN)[name]
    config = AutoConfig.for_model(model_type, **_IDS | settings | changes)
    torch.manual_seed(seed)
    auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    return auto.from_config(config).eval()


def with_adapter(model, seed=0, **settings):
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    task = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    config = LoraConfig(
        task_type=task, r=2, target_modules="all-linear", init_lora_weights=False, **settings
    )
    return get_peft_model(model, config).eval()


def save(name, folder, seed=0, **changes):
    build(name, seed, **changes).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


NLI_2, NLI_3 = ["entailment", "not_entailment"], ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]
_ENCODER = _DECODER | {"intermediate_size": 48, "max_position_embeddings": 256}
ENCODERS = {
    # So few buckets that a post's distances reach the logarithmic ones.
    "deberta-v2": _ENCODER
    | {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    | {"position_buckets": 16, "norm_rel_ebd": "layer_norm", "position_biased_input": False}
    | {"pooler_hidden_size": 32},
    "bert": _ENCODER,
    "roberta": _ENCODER | {"max_position_embeddings": 258},
    "bart": PLAIN["bart"][1] | {"max_position_embeddings": 256},
}


def save_classifier(folder, labels, model_type="deberta-v2", **changes):
    """With no labels it is a plain encoder."""
    ids = {"vocab_size": 500, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    head = {"id2label": dict(enumerate(labels))} if labels else {}
    settings = ids | ENCODERS[model_type] | head | changes
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **settings)
    auto = AutoModelForSequenceClassification if labels else AutoModelForMaskedLM
    auto.from_config(config).save_pretrained(folder)
    pairs = tokenizer(None)
    pairs.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<|turn|> $A </s>", "<|turn|> $A </s> $B </s>", [("<|turn|>", 2), ("</s>", 1)]
    )
    pairs.save_pretrained(folder)
    return str(folder)


def reference_output(model, tokenizer, prompt, new_tokens, stop=(), **settings):
    inputs = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
    output = model.generate(**inputs, max_new_tokens=new_tokens, do_sample=False, **settings)[0]
    start = 1 if model.config.is_encoder_decoder else inputs.input_ids.shape[1]
    text = tokenizer.decode(output[start:], skip_special_tokens=True)
    for each in stop:
        text = text.split(each)[0]
    return text


@torch.no_grad()
def reference_likelihood(model, tokenizer, prompt, word):
    """White space that ends a prompt is scored with the word, as lm-eval does."""
    context = tokenizer.encode(prompt.rstrip())
    if model.config.is_encoder_decoder:
        target = tokenizer.encode(prompt[len(prompt.rstrip()) :] + word, add_special_tokens=False)
        logits = model(input_ids=torch.tensor([context]), labels=torch.tensor([target])).logits[0]
    else:
        whole = tokenizer.encode(prompt + word)
        target = whole[len(context) :]
        logits = model(input_ids=torch.tensor([whole])).logits[0, -len(target) - 1 : -1]
    return logits.log_softmax(-1)[range(len(target)), target].sum().item()
