"""Puts a recipe's LoRA layers on a model."""

from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from lm_eval_stance.core.errors import StanceError
from stance_finetune.recipe import Recipe


def add_adapter(model: Any, recipe: Recipe) -> Any:
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        lora_dropout=recipe.dropout,
        target_modules=_target_modules(model, recipe.layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
    )
    return get_peft_model(model, config)


def _target_modules(model: Any, layers: str | list[str]) -> str | list[str]:
    if layers == "all-linear":
        return layers
    linear = [
        name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear | Conv1D)
    ]
    wanted = [layers] if isinstance(layers, str) else layers
    if layers == "attention":
        wanted = _attention_projections(model, linear) or wanted
    # peft objects only if every name misses, so a misspelt one would go unnoticed.
    for name in wanted:
        if not any(f".{each}".endswith(f".{name}") for each in linear):
            found = ", ".join(sorted({_ending(each, 1) for each in linear}))
            raise StanceError(
                f"This model has no {name!r} layers. Set `layers` in a recipe to all-linear, or "
                f"to a list of some of these: {found}."
            )
    return wanted


def _attention_projections(model: Any, linear: list[str]) -> list[str]:
    """Found by their parent's class, since every architecture names them differently."""
    inside = {
        name
        for name in linear
        if "Attention" in type(model.get_submodule(name.rpartition(".")[0])).__name__
    }
    # GPT-2 has a c_proj in its feed-forward block too.
    elsewhere = {_ending(name, 1) for name in linear if name not in inside}
    return sorted({_ending(name, 2 if _ending(name, 1) in elsewhere else 1) for name in inside})


def _ending(name: str, parts: int) -> str:
    return ".".join(name.split(".")[-parts:])
