"""Which models and settings the tuned path is known to get right. The rest take the plain one."""

import inspect
from collections.abc import Mapping
from typing import Any

from transformers import DynamicCache, DynamicLayer, GenerationConfig

from lm_eval_stance.backends.traits import base_model

# A list and not a rule: a model that places tokens by index (ALiBi, local attention) would run
# without error and answer wrongly. The tests compare each of these with plain transformers.
TUNED_MODEL_TYPES = frozenset(
    {
        "falcon",
        "gemma",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
        "t5",
    }
)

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


def tuned_model(model: Any) -> Any | None:
    """The transformers model to drive directly, adapter layers and all, or None if we must not."""
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.peft_type != "LORA" or getattr(adapter, "alora_invocation_tokens", None):
            return None
    base = base_model(model)
    config = base.config
    # These two rescale positions by the longest row, which would make rows depend on each other.
    rope_type = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    supported = (
        config.model_type in TUNED_MODEL_TYPES
        and type(base).__module__.startswith("transformers.models.")
        and "cache" in inspect.signature(base.forward).parameters
        and config._attn_implementation in ("sdpa", "eager")
        and not getattr(config, "alibi", False)
        and rope_type not in ("dynamic", "longrope")
        and all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
    )
    return base if supported else None


def is_plain_greedy(settings: Mapping[str, Any]) -> bool:
    defaults = GenerationConfig._get_default_generation_params()
    return all(
        name in _HANDLED_SETTINGS or value == defaults.get(name, False) or value is None
        for name, value in settings.items()
    )
