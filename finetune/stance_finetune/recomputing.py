"""Gradient checkpointing: a layer's activations are computed again in place of being kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch.utils.checkpoint import checkpoint
from transformers import GradientCheckpointingLayer, PreTrainedModel

from lm_eval_stance.core.errors import StanceError


@contextmanager
def recomputing(model: PreTrainedModel) -> Iterator[None]:
    """transformers' own acts only in training mode, which turns the base model's dropout on."""
    usual = {
        layer: layer.forward
        for layer in model.modules()
        if isinstance(layer, GradientCheckpointingLayer)
    }
    if not usual:
        raise StanceError("transformers has no gradient checkpointing for this kind of model.")
    for layer, forward in usual.items():
        layer.forward = partial(checkpoint, forward, use_reentrant=False)
    try:
        yield
    finally:
        for layer, forward in usual.items():
            layer.forward = forward
