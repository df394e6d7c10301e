"""How much each post counts: once, by its weight, or as a part of its author's one voice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Posts, Texts
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.variables.columns import as_variable
from lm_eval_stance.estimation.variables.groups import check_not_rounded, tidied


@dataclass(frozen=True)
class Counting:
    """Each post's weight, and its author if each author is to count once."""

    weights: Floats
    authors: Integers | None

    @classmethod
    def of(cls, posts: Posts, weight: str | None, unit: str | None) -> Self:
        weights = _weights(posts.fields[weight], weight) if weight else np.ones(len(posts))
        return cls(weights, owners(posts.fields[unit], unit, posts.numbers) if unit else None)

    def counts(self, at: Integers, periods: Integers | None = None) -> Floats:
        """How much these posts count. An author counts once among them, or once in each period."""
        if self.authors is None:
            return self.weights[at]
        keys = self.authors[at] + (0 if periods is None else periods * len(self.authors))
        codes = pd.factorize(keys)[0]
        return np.asarray(self.weights[at] / np.bincount(codes)[codes])


def owners(texts: Texts, name: str, alone: Integers) -> Integers:
    """A number for each author. Where none is known, a post goes by its number in `alone`."""
    names = tidied(texts)
    check_not_rounded(pd.unique(names), name)
    is_unknown = (names == "") | (names == "[deleted]")
    return np.asarray(pd.factorize(np.where(is_unknown, alone, names))[0])


def _weights(texts: Texts, name: str) -> Floats:
    found = as_variable(texts, name)
    if found.dtype != float:
        raise StanceError(
            f"--weight takes a column of numbers, and {name} has {found.dropna().iloc[0][:40]!r}."
        )
    if unfit := int((~(found >= 0)).sum()):
        raise StanceError(
            f"{name} is blank or below 0 in {unfit:,} rows, and a weight cannot be. Mend those, or "
            f'leave them out with --where "{name} >= 0".'
        )
    if not found.any():
        raise StanceError(f"{name} is 0 in every row, so nothing would count.")
    return np.asarray(found / found.mean(), float)
