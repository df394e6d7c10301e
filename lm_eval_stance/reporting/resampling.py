"""Intervals and paired tests. Both draw whole posts, since a post's rows are not independent."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.bootstrap import percentile_interval, resamples
from lm_eval_stance.core.metrics import METRICS, Counts, Scorer, Scores
from lm_eval_stance.reporting.results.runs import Answers, Run

DRAWS = 2000
ALPHA = 0.05
_DRAWS_AT_ONCE, _RUNS_AT_ONCE = 250, 100
_Z = 1.959964


@dataclass(frozen=True)
class ScoreInterval:
    """A score with its 95% interval, if that is known."""

    value: float
    low: float | None
    high: float | None
    from_samples: bool = True  # or from the harness's standard error

    @classmethod
    def around(cls, value: float, standard_error: float | None) -> Self:
        if standard_error is None:
            return cls(value, None, None)
        reach = _Z * standard_error
        return cls(value, max(value - reach, 0), min(value + reach, 1))


@dataclass(frozen=True)
class Comparison:
    """A paired test of two scores on the same rows."""

    difference: ScoreInterval
    p: float

    @property
    def outcome(self) -> Literal["ahead", "behind", "tie", "unclear"]:
        """What the interval and the test say together.

        Each check fails alone: the interval with few rows of a stance, and the swap test when the
        runs favour different stances. So only what both say is said.
        """
        low, high = self.difference.low, self.difference.high
        covers_zero = low is None or high is None or low <= 0 <= high
        if covers_zero != (self.p >= ALPHA):
            return "unclear"
        return "tie" if covers_zero else "ahead" if self.difference.value > 0 else "behind"


@dataclass(frozen=True)
class Gap:
    """A difference in macro-F1: as it is, with random posts' answers swapped, and resampled."""

    observed: float
    swapped: Scores
    resampled: Scores

    @classmethod
    def mean(cls, gaps: Sequence[Self]) -> Self:
        if len(gaps) == 1:
            return gaps[0]
        swapped, resampled = np.mean([(each.swapped, each.resampled) for each in gaps], axis=0)
        return cls(fmean(each.observed for each in gaps), swapped, resampled)

    def tested(self) -> Comparison:
        difference = _percentiles(self.observed, self.resampled)
        return Comparison(difference, _p_value(self.observed, self.swapped))


@dataclass(frozen=True)
class _Draws:
    total: Counts
    macro_f1: float
    resampled: dict[str, Scores]  # by metric, over posts drawn with replacement
    halves: NDArray[np.int32]  # the counts of a random half of the posts


class Resampler:
    """Runs on the same rows get the same draws, so their means and differences are paired."""

    def __init__(self) -> None:
        self._draws: dict[Run, _Draws] = {}

    def add(self, same_rows: Sequence[Run]) -> None:
        sampled = [(run, run.answers) for run in same_rows if run.answers]
        for start in range(0, len(sampled), _RUNS_AT_ONCE):
            runs, answers = zip(*sampled[start : start + _RUNS_AT_ONCE], strict=True)
            seed = zlib.crc32(runs[0].data_hash.encode())
            self._draws |= zip(runs, _draw(answers, runs[0].scorer, seed), strict=True)
            if any(np.any(each.asked_again) for each in answers):
                unaided = _draw([each.unaided for each in answers], runs[0].scorer, seed)
                for run, draws in zip(runs, unaided, strict=True):
                    self._draws[run].resampled["valid_rate"] = draws.resampled["valid_rate"]

    def estimate(self, runs: Sequence[Run], metric: str = "macro_f1") -> ScoreInterval:
        """The mean of the runs' scores, with its 95% interval."""
        value = fmean(run.scores[metric] for run in runs)
        if self._has_all(runs):
            return _percentiles(value, self._resampled(runs, metric))
        errors = [error for run in runs if (error := run.standard_errors[metric]) is not None]
        if len(errors) < len(runs) or len({run.data_hash for run in runs}) < len(runs):
            return ScoreInterval(value, None, None)  # shared rows cannot be allowed for
        return replace(
            ScoreInterval.around(value, math.hypot(*errors) / len(runs)), from_samples=False
        )

    def compare(self, first: Sequence[Run], second: Sequence[Run]) -> Comparison | None:
        """Mean macro-F1, first less second, by a test that swaps their answers on some posts."""
        gaps = [gap for pair in zip(first, second, strict=True) if (gap := self.gap(*pair))]
        return Gap.mean(gaps).tested() if len(gaps) == len(first) else None

    def gap(self, one: Run, other: Run) -> Gap | None:
        """One run's macro-F1 less another's on the same rows, or None if either lacks samples."""
        if not self._has_all([one, other]):
            return None
        f1, gaps = partial(one.scorer.scores, "macro_f1"), []
        for a, b in ((self._draws[x], self._draws[y]) for x, y in product(one.parts, other.parts)):
            moved = a.halves - b.halves
            swapped = f1(a.total - moved) - f1(b.total + moved)
            resampled = a.resampled["macro_f1"] - b.resampled["macro_f1"]
            gaps.append(Gap(a.macro_f1 - b.macro_f1, swapped, resampled))
        return Gap.mean(gaps)

    def _has_all(self, runs: Sequence[Run]) -> bool:
        return all(part in self._draws for run in runs for part in run.parts)

    def _resampled(self, runs: Sequence[Run], metric: str) -> Scores:
        by_run = [[self._draws[part].resampled[metric] for part in run.parts] for run in runs]
        return np.asarray(np.mean([np.mean(each, axis=0) for each in by_run], axis=0))


def _draw(answers: Sequence[Answers], scorer: Scorer, seed: int) -> list[_Draws]:
    rows = answers[0].rows
    posts = int(rows.posts.max()) + 1
    # Each run's counts by post, side by side, so that one product serves every run.
    by_post = np.empty((posts, len(answers), 12), np.float32)
    for place, each in enumerate(answers):
        flat = np.bincount(rows.posts * 12 + rows.cells(each.labels), minlength=posts * 12)
        by_post[:, place] = flat.reshape(posts, 12)

    def totals(weights: NDArray[np.int64]) -> NDArray[np.int32]:
        summed = weights.astype(np.float32) @ by_post.reshape(posts, -1)
        return summed.astype(np.int32).reshape(len(weights), len(answers), 3, 4)

    rng, resampled, halves = np.random.default_rng(seed), [], []
    for _ in range(DRAWS // _DRAWS_AT_ONCE):
        resampled.append(totals(resamples(np.ones(posts, np.int64), _DRAWS_AT_ONCE, rng)))
        halves.append(totals(rng.integers(2, size=(_DRAWS_AT_ONCE, posts))))
    counts, half_counts = np.concatenate(resampled).astype(np.int64), np.concatenate(halves)
    return [
        _Draws(
            each.counts,
            scorer.score("macro_f1", each.counts),
            {metric: scorer.scores(metric, counts[:, place]) for metric in METRICS},
            np.asfortranarray(half_counts[:, place]),  # so that sums over stances are quick
        )
        for place, each in enumerate(answers)
    ]


def _p_value(observed: float, swapped: Scores) -> float:
    as_large = int((np.abs(swapped) >= abs(observed) - 1e-12).sum())
    if as_large:
        return (as_large + 1) / (DRAWS + 1)
    # The draws cannot show a p below 1 in 2,000, which a correction for 100 tests would lift past
    # 0.05 however wide the gap. A normal tail can, and is heavier than that of random swaps.
    spread = math.sqrt(float(np.mean(swapped**2)))
    return math.erfc(abs(observed) / spread / math.sqrt(2))


def _percentiles(value: float, draws: Scores) -> ScoreInterval:
    return ScoreInterval(value, *percentile_interval(draws))
