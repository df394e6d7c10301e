"""Scores, their standard errors, and the step from likelihoods to a stance."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.labels import STANCES, AnswerWords, Stance

# A row's gold stance and the model's, which is None if it gave no readable answer.
Outcome = tuple[Stance, Stance | None]
Probabilities = dict[Stance, float]
# Shape (..., 3, 4): gold stance by answered stance, the last column being "no answer".
Counts = NDArray[np.int64]
Scores = NDArray[np.float64]

_COLUMNS = {answer: column for column, answer in enumerate((*STANCES, None))}
_RESAMPLES = 10_000


def count_outcomes(outcomes: Iterable[Outcome]) -> Counts:
    counts = np.zeros((3, 4), dtype=np.int64)
    for gold, answer in outcomes:
        counts[_COLUMNS[gold], _COLUMNS[answer]] += 1
    return counts


def _confusion(counts: Counts) -> Counts:
    """The square confusion matrix, with no answer counted as neutral."""
    confusion = counts[..., :3].copy()
    confusion[..., _COLUMNS["neutral"]] += counts[..., _COLUMNS[None]]
    return confusion


def _f1_by_stance(counts: Counts) -> Scores:
    confusion = _confusion(counts)
    gold_plus_answered = confusion.sum(-1) + confusion.sum(-2)
    return np.asarray(2 * confusion.diagonal(0, -2, -1) / np.maximum(gold_plus_answered, 1))


METRICS: dict[str, Callable[[Counts], Scores]] = {
    "macro_f1": lambda counts: _f1_by_stance(counts).mean(-1),
    "f_avg": lambda counts: _f1_by_stance(counts)[..., :2].mean(-1),
    "acc": lambda counts: _confusion(counts).trace(0, -2, -1) / counts.sum((-2, -1)),
    "valid_rate": lambda counts: counts[..., :3].sum((-2, -1)) / counts.sum((-2, -1)),
}


def score(metric: str, counts: Counts) -> float:
    return float(METRICS[metric](counts))


def standard_error(metric: str, counts: Counts) -> float:
    """A seeded bootstrap. Resampling rows is a multinomial draw over the cells, at any size."""
    rows = int(counts.sum())
    draws = np.random.default_rng(0).multinomial(rows, counts.ravel() / rows, _RESAMPLES)
    return float(METRICS[metric](draws.reshape(-1, *counts.shape)).std(ddof=1))


def stance_probabilities(log_likelihoods: Mapping[str, float], words: AnswerWords) -> Probabilities:
    """Each stance's share of the four answer words' probability."""
    best = max(log_likelihoods.values())
    weights = dict.fromkeys(STANCES, 0.0)
    for word, stance in words.stances.items():
        weights[stance] += math.exp(log_likelihoods[word] - best)
    return _normalise(weights)


def mean_probabilities(rows: Sequence[Probabilities]) -> Probabilities:
    # fsum is exact, so the result does not depend on how rows were split between processes.
    return {stance: math.fsum(row[stance] for row in rows) / len(rows) for stance in STANCES}


def calibrate(row: Probabilities, mean: Probabilities) -> Probabilities:
    """Divide out the model's overall liking for each stance."""
    return _normalise({s: row[s] / mean[s] if mean[s] else 0.0 for s in STANCES})


def most_likely(probabilities: Probabilities) -> Stance:
    return max(STANCES, key=probabilities.__getitem__)


def _normalise(weights: Probabilities) -> Probabilities:
    total = sum(weights.values())
    return {stance: weight / total for stance, weight in weights.items()}
