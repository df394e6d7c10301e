"""Scores and their standard errors."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.bootstrap import resampled_totals
from lm_eval_stance.core.stances import STANCES, Stance

# A row's gold stance and the model's, which is None if it gave no readable answer.
Outcome = tuple[Stance, Stance | None]
# Shape (..., 3, 4): gold stance by answered stance, the last column being "no answer".
Counts = NDArray[np.int64]
Scores = NDArray[np.float64]

METRICS = ("macro_f1", "macro_f1_paper", "f_avg", "acc", "valid_rate")

_COLUMNS = {answer: column for column, answer in enumerate((*STANCES, None))}
_RESAMPLES = 10_000


def count_outcomes(outcomes: Iterable[Outcome]) -> Counts:
    """The table of gold stances by answers."""
    counts = np.zeros((3, 4), dtype=np.int64)
    for gold, answer in outcomes:
        counts[_COLUMNS[gold], _COLUMNS[answer]] += 1
    return counts


def counts_by_post(outcomes: Iterable[Outcome], posts: Iterable[Hashable]) -> Counts:
    """A table of counts for each post, which is the unit that a bootstrap draws."""
    cells: dict[Hashable, list[int]] = defaultdict(lambda: [0] * 12)
    for (gold, answer), post in zip(outcomes, posts, strict=True):
        cells[post][_COLUMNS[gold] * 4 + _COLUMNS[answer]] += 1
    return np.array(list(cells.values()), np.int64).reshape(-1, 3, 4)


@dataclass(frozen=True)
class Scorer:
    """Scores answers on one dataset. A row with no answer is a miss, and no one's false alarm."""

    stances: tuple[Stance, ...] = STANCES  # those that the dataset has
    silence_is_neutral: bool = False  # as in the paper, and in results before task version 3

    @classmethod
    def of(cls, gold: Iterable[Stance]) -> Self:
        found = set(gold)
        return cls(tuple(stance for stance in STANCES if stance in found))

    def applies(self, metric: str) -> bool:
        """Whether the metric means anything here. F_avg is the mean over the two sides."""
        return metric != "f_avg" or {"agree", "disagree"} <= set(self.stances)

    def score(self, metric: str, counts: Counts) -> float:
        return float(self.scores(metric, counts))

    def scores(self, metric: str, counts: Counts) -> Scores:
        """One score for each table of counts."""
        gold = counts.sum(-1)
        answered = counts[..., :3].copy(order="K")
        if metric == "valid_rate":
            return np.asarray(answered.sum((-2, -1)) / gold.sum(-1))
        if self.silence_is_neutral or metric == "macro_f1_paper":
            answered[..., _COLUMNS["neutral"]] += counts[..., _COLUMNS[None]]
        hits = answered.diagonal(0, -2, -1)
        if metric == "acc":
            return np.asarray(hits.sum(-1) / gold.sum(-1))
        f1 = 2 * hits / np.maximum(gold + answered.sum(-2), 1)
        averaged = [_COLUMNS[s] for s in self.stances if s != "neutral" or metric != "f_avg"]
        return np.asarray(f1[..., averaged].sum(-1) / max(len(averaged), 1))

    def standard_error(
        self, metric: str, outcomes: Sequence[Outcome], posts: Sequence[Hashable]
    ) -> float | None:
        """A score's standard error, by a seeded bootstrap over posts. None for a single post."""
        if len(counts := counts_by_post(outcomes, posts)) < 2:
            return None
        return float(self.scores(metric, resampled_totals(counts, _RESAMPLES)).std(ddof=1))
