"""Puts a recipe's LoRA layers on a model."""

from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from lm_eval_stance.core.errors import StanceError
from stance_finetune.recipe import Recipe


def add_adapter(model: PreTrainedModel, recipe: Recipe) -> Any:
    """The model that writes text, with a new LoRA adapter on the recipe's layers."""
    task = "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM"
    targets = _target_modules(model, recipe.layers)
    if recipe.top_share < 1:
        targets = _in_top_blocks(model, targets, recipe.top_share)
    return _adapted(model, recipe, task_type=task, target_modules=targets)


def add_classifier_adapter(model: PreTrainedModel, recipe: Recipe, new_modules: list[str]) -> Any:
    """The head learns whole and is saved with the adapter, as is any other new module."""
    last = last_layer(model)
    head = next(name for name, child in model.named_children() if last in set(child.modules()))
    saved = [head, *(name for name in new_modules if name.partition(".")[0] != head)]
    targets = _in_top_blocks(model, _target_modules(model, recipe.layers), recipe.top_share)
    return _adapted(
        model, recipe, task_type="SEQ_CLS", target_modules=targets, modules_to_save=saved
    )


def unfrozen(model: PreTrainedModel) -> Any:
    """A loaded adapter, made ready to learn further."""
    model.set_requires_grad("default", True)
    model.peft_config["default"].inference_mode = False
    return model


def widen_heads(model: PreTrainedModel) -> Any:
    """peft keeps LoRA's weights in float32, but not a head's, whose small steps would be lost."""
    for name, module in model.named_modules():
        if name.endswith(".modules_to_save.default"):
            module.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    return model


def last_layer(model: PreTrainedModel) -> torch.nn.Linear:
    """The one that gives a classifier's logits."""
    layers = [each for each in model.modules() if type(each) is torch.nn.Linear]
    return next(each for each in reversed(layers) if each.out_features == model.config.num_labels)


def _adapted(model: PreTrainedModel, recipe: Recipe, **settings: Any) -> Any:
    config = LoraConfig(
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        lora_dropout=recipe.dropout,
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
        **settings,
    )
    return get_peft_model(model, config)


def _linear_layers(model: PreTrainedModel) -> list[str]:
    return [
        name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear | Conv1D)
    ]


def _in_top_blocks(model: PreTrainedModel, targets: str | list[str], share: float) -> list[str]:
    """The full names of those that lie in the upper part of a stack of blocks."""

    def is_high(name: str) -> bool:
        parts = name.split(".")
        at = next((at for at, part in enumerate(parts) if part.isdecimal()), None)
        if at is None:
            return False
        blocks = len(model.get_submodule(".".join(parts[:at])))
        return int(parts[at]) >= blocks - max(round(blocks * share), 1)

    return [
        name
        for name in filter(is_high, _linear_layers(model))
        if targets == "all-linear" or any(name.endswith(f".{each}") for each in targets)
    ]


def _target_modules(model: PreTrainedModel, layers: str | list[str]) -> str | list[str]:
    if layers == "all-linear":
        return layers
    linear = _linear_layers(model)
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


def _attention_projections(model: PreTrainedModel, linear: list[str]) -> list[str]:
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
