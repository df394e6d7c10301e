"""Which models and settings the tuned path is known to get right. The rest take the plain one."""

import inspect
from collections.abc import Mapping
from typing import Any

from transformers import GenerationConfig, PreTrainedModel

from lm_eval_stance.backends.arguments import TUNED_ATTENTIONS
from lm_eval_stance.backends.lm.traits import base_model

# A list and not a rule: a model that attends in another way (ALiBi, chunks, recurrence) would run
# without error and answer wrongly. The tests compare each of these with plain transformers.
_ONE_WINDOW = {"mistral", "mixtral", "phi3", "qwen3_moe"}  # all layers slide, or none
_WINDOW_BY_LAYER = {"gemma2", "gemma3", "gemma3_text", "gpt_oss", "ministral", "olmo3", "qwen2"}
_WINDOW_BY_LAYER |= {"qwen2_moe", "qwen3", "smollm3"}
_NO_WINDOW = {"falcon", "gemma", "gpt2", "gpt_neox", "granite", "granitemoe", "llama", "olmo2"}
_NO_WINDOW |= {"olmoe", "phi"}
TUNED_MODEL_TYPES = frozenset({*_ONE_WINDOW, *_WINDOW_BY_LAYER, *_NO_WINDOW, "t5"})

# Settings that greedy decoding ignores, or that our loop applies.
_HANDLED_SETTINGS = {
    "_from_model_config",
    "bos_token_id",
    "cache_implementation",
    "decoder_start_token_id",
    "eos_token_id",
    "max_length",
    "max_new_tokens",
    "min_p",
    "pad_token_id",
    "repetition_penalty",
    "temperature",
    "top_k",
    "top_p",
    "transformers_version",
    "use_cache",
}


def attention_windows(config: Any) -> dict[str, int | None]:
    """How far back each kind of layer looks, if not to the start."""
    text = config.get_text_config()
    if config.model_type in _WINDOW_BY_LAYER:
        return {"full_attention": None, "sliding_attention": text.sliding_window}
    return {"every layer": text.sliding_window if config.model_type in _ONE_WINDOW else None}


def tuned_model(model: PreTrainedModel, longest: int) -> Any | None:
    """The transformers model to drive directly, adapter layers and all, or None if we must not.

    `longest` is the most tokens that a row will have.
    """
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.peft_type != "LORA" or getattr(adapter, "alora_invocation_tokens", None):
            return None
    base = base_model(model)
    config = base.config
    text = config.get_text_config()
    supported = (
        config.model_type in TUNED_MODEL_TYPES
        and type(base).__module__.startswith("transformers.models.")
        and "cache" in inspect.signature(base.forward).parameters
        and config._attn_implementation in TUNED_ATTENTIONS
        and not getattr(config, "alibi", False)
        and not getattr(text, "use_bidirectional_attention", False)
        and not (config.model_type in _NO_WINDOW and getattr(config, "sliding_window", None))
        and not _rescales_positions(text, longest)
    )
    return base if supported else None


def _rescales_positions(config: Any, longest: int) -> bool:
    """Whether positions are rescaled by a batch's longest row, so that rows would depend on each
    other."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return bool(longest > rope["original_max_position_embeddings"])
    return rope.get("rope_type") == "dynamic" and longest > config.max_position_embeddings


def is_plain_greedy(settings: Mapping[str, Any]) -> bool:
    defaults = GenerationConfig._get_default_generation_params()
    return all(
        name in _HANDLED_SETTINGS or value == defaults.get(name, False) or value is None
        for name, value in settings.items()
    )
