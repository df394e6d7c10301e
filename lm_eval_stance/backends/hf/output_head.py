"""Keeps an output head that is not the embedding matrix, as Flan-T5's is not.

transformers 5 marks every T5 as tied, but loads a checkpoint's separate head. Any later
`tie_weights()`, which lm-eval calls, then replaces that head with the embeddings.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lm_eval_stance.backends.lm.traits import base_model


@contextmanager
def tying_unmentioned() -> Iterator[None]:
    """Drops transformers' warning that it keeps such a head, and its advice, which does harm."""
    logger = logging.getLogger("transformers.modeling_utils")

    def is_about_something_else(record: logging.LogRecord) -> bool:
        return "with different values, so we will NOT tie them" not in record.getMessage()

    logger.addFilter(is_about_something_else)
    try:
        yield
    finally:
        logger.removeFilter(is_about_something_else)


def protect_head(model: Any) -> Any:
    # A model that is already ruined is left as it is, so that it can still be recognised.
    if _loaded_untied(model) and not head_was_overwritten(model):
        model.config.tie_word_embeddings = False
    return model


def restore_head(model: Any, **hub_options: Any) -> None:
    """Reads an overwritten head from the checkpoint again."""
    base = base_model(model)
    with tying_unmentioned():
        fresh = type(base).from_pretrained(base.name_or_path, dtype=base.dtype, **hub_options)
    for name in _loaded_untied(base):
        module, _, attribute = name.rpartition(".")
        layer, weight = base.get_submodule(module), _weight(fresh, name)
        weight.data = weight.data.to(_weight(base, name).device)
        setattr(getattr(layer, "base_layer", layer), attribute, weight)
    base.config.tie_word_embeddings = False


def head_was_overwritten(model: Any) -> bool:
    """Whether the model's own output head has been replaced by its embeddings."""
    base = base_model(model)
    return any(
        _weight(base, name) is _weight(base, source)
        for name, source in _loaded_untied(base).items()
    )


def _weight(model: Any, name: str) -> Any:
    # By attribute, because peft's wrappers expose a weight without registering it.
    module, _, attribute = name.rpartition(".")
    return getattr(model.get_submodule(module), attribute)


def _loaded_untied(model: Any) -> dict[str, str]:
    """Weights that the config ties but the checkpoint held apart, and what each is tied to."""
    base = base_model(model)
    if not hasattr(base, "all_tied_weights_keys"):
        return {}
    declared = base.get_expanded_tied_weights_keys()
    return {name: to for name, to in declared.items() if name not in base.all_tied_weights_keys}
