"""Picks the kind of predictor that a model is."""

from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import islice
from typing import Protocol, cast

from lm_eval_stance.backends.checkpoint import class_labels, lacks_head, read_config
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.predictors.defaults import is_default
from lm_eval_stance.predictors.method import Method

# This package's modules, in the order in which they are asked. The last takes any model.
KINDS = ("baselines", "nli", "classifier", "prompted")

Factory = Callable[[Method], Predictor]


class Kind(Protocol):
    """What each of those modules has. It imports what is slow only in `load`."""

    SCHEME: str | None  # its name in results, or None if it runs the prompt schemes

    def recognises(self, spec: ModelSpec) -> bool: ...

    def load(self, spec: ModelSpec) -> Factory:
        """Loads the model once, for any number of methods."""


def kind_of(spec: ModelSpec) -> Kind:
    """The first kind of predictor that recognises this model."""
    return next(kind for kind in _kinds() if kind.recognises(spec))


def is_encoder(spec: ModelSpec) -> bool:
    """Whether it classifies a text, or would with a head, and does not write an answer."""
    return is_default(spec) or bool(class_labels(read_config(spec))) or lacks_head(spec)


def unprompted_schemes() -> set[str]:
    """The kinds' own names in results. It spares loading the last, which has none."""
    return {kind.SCHEME for kind in islice(_kinds(), len(KINDS) - 1) if kind.SCHEME}


def _kinds() -> Iterator[Kind]:
    return (cast(Kind, import_module(f"{__package__}.{name}")) for name in KINDS)
