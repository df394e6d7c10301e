"""Shares, their differences and their trends, from a model's scores on all rows and people's labels
on a few.

This is power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic's PPI++), for a
stratified sample drawn without replacement from the file whose share is wanted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from lm_eval_stance.estimation.posts import Floats, Integers, one_hot
from lm_eval_stance.estimation.sheets.checked import Checked
from lm_eval_stance.estimation.stats.effective_rows import (
    FEWEST_FOR_A_SHARE,
    FEWEST_FOR_A_SLOPE,
    effective_rows,
    heaviest_row,
)

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Share(Estimate):
    spread: float  # the variance of one row's error, which says how many rows a margin needs
    by_stratum: Floats  # the parts of its error that it shares with other groups, per unit of error


Found = TypeVar("Found", bound=Estimate)


@dataclass(frozen=True)
class Group:
    """Some of a file's posts, with those of them that were checked."""

    members: Integers  # its places among the posts, in order
    rows: Integers  # the places in the sheet of its checked posts
    checked: Checked  # the whole sheet

    @cached_property
    def places(self) -> Integers:
        """Its checked posts' places among its members."""
        return np.searchsorted(self.members, self.checked.at[self.rows])

    @cached_property
    def post_weights(self) -> Floats:
        """Scaled to its known size, since chance gave it more or fewer rows than its due."""
        weights = self.checked.post_weights[self.members]
        return np.asarray(weights * len(weights) / (weights[self.places].sum() or 1))

    @cached_property
    def weights(self) -> Floats:
        return self.post_weights[self.places]

    @cached_property
    def effective_rows(self) -> float:
        return effective_rows(np.ones(len(self.members)), self.post_weights, self.places)

    @property
    def is_census(self) -> bool:
        return 0 < len(self.rows) == len(self.members)

    @property
    def has_enough(self) -> bool:
        return self.is_census or self.effective_rows >= FEWEST_FOR_A_SHARE

    def people(self, stance: int) -> Floats:
        return np.asarray(self.checked.stances[self.rows] == stance, float)


def best_scores(labels: Integers, probabilities: Floats | None, checked: Checked) -> Floats:
    """For each stance, the model's labels or its probabilities: whichever follow people's best."""
    scores = one_hot(labels)
    if probabilities is None:
        return scores
    for stance in range(scores.shape[1]):
        people, left = np.asarray(checked.stances == stance, float), []
        for own in (scores[checked.at, stance], probabilities[checked.at, stance]):
            residuals = people - _model_weight(people, own, checked.weights, math.inf) * own
            left.append(np.cov(residuals, aweights=checked.weights, ddof=0))
        if left[1] < left[0]:
            scores[:, stance] = probabilities[:, stance]
    return scores


def corrected_shares(group: Group, scores: Floats) -> list[Share] | None:
    """Each stance's share, or None if too few rows were checked. `scores` has every post's."""
    if not group.has_enough:
        return None
    own = scores[group.members].T
    return _adding_up([_share(group, group.people(at), each) for at, each in enumerate(own)], 1)


def trends(group: Group, scores: Floats, times: Floats) -> list[Estimate] | None:
    """Each stance's least-squares slope over time, or None if too few rows were checked.

    `scores` and `times` have every post's.
    """
    times, own = times[group.members], scores[group.members].T
    if not group.has_enough or np.ptp(times[group.places]) == 0:
        return None
    sway = np.abs(times - times.mean()) / (len(times) * times.var())
    rows = effective_rows(sway, group.post_weights, group.places)
    if rows < FEWEST_FOR_A_SLOPE and not group.is_census:
        return None
    # As in Fay and Feuer's interval, it allows for one more error, on the row that weighs most.
    unseen = 0 if group.is_census else heaviest_row(sway, (group.post_weights - 1).clip(0)) ** 2
    found = [_trend(group, group.people(at), each, times, unseen) for at, each in enumerate(own)]
    return _adding_up(found, 0)


def _adding_up(parts: Sequence[Found], total: float) -> list[Found]:
    """Moves each part by the same fraction of the way to its interval's end, to make `total`."""
    excess = sum(each.value for each in parts) - total
    room = [each.value - each.low if excess > 0 else each.high - each.value for each in parts]
    if not sum(room):
        return list(parts)
    values = np.array([each.value for each in parts]) - excess * np.array(room) / sum(room)
    return [
        replace(each, value=value, low=min(each.low, value), high=max(each.high, value))
        for each, value in zip(parts, values.tolist(), strict=True)
    ]


def _share(group: Group, people: Floats, scores: Floats) -> Share:
    if group.is_census:
        exact = float(people.mean())
        return Share(exact, exact, exact, 0.0, np.zeros(len(group.checked.sizes)))
    weights, (weight, residuals) = group.weights, _residuals(group, people, scores)
    error = float(np.average(residuals, weights=weights))
    value = weight * float(scores.mean()) + error
    influence = weights * (residuals - error) / weights.sum()
    variance, by_stratum = _variance(group, influence, fitted=weight > 0)

    # With few disagreements the usual interval shrinks to nothing. As in Agresti and Coull's, which
    # this becomes at a weight of 0, about two rows that have the stance and two that lack it are
    # added. The model is right on half of them, and each weighs as much as any row could.
    rows, unchecked = group.effective_rows, 1 - 1 / float(group.post_weights.max())
    added = np.subtract.outer([0, 1], weight * np.array([scores.min(), scores.max()]))
    real = rows / (rows + Z**2)
    mean = real * error + (1 - real) * added.mean()
    spread = real * (variance * rows / unchecked + (error - mean) ** 2)
    spread += (1 - real) * np.square(added - mean).mean()
    centre, deviation = (
        value + unchecked * (mean - error),
        math.sqrt(unchecked * spread / (rows + Z**2)),
    )
    ends = (value, min(centre - Z * deviation, value), max(centre + Z * deviation, value))
    value, low, high = (min(max(each, 0.0), 1.0) for each in ends)
    return Share(value, low, high, spread, by_stratum / deviation)


def difference(first: Share, second: Share) -> Estimate:
    """The difference between two groups with no post in common, from their intervals (Newcombe)."""
    # A stratum's rows are fixed in number, so more in one group are fewer in the other.
    correlation = -float(first.by_stratum @ second.by_stratum)

    def reach(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    value = first.value - second.value
    below = reach(first.value - first.low, second.high - second.value)
    above = reach(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above)


def _trend(group: Group, people: Floats, scores: Floats, times: Floats, unseen: float) -> Estimate:
    weights, (weight, residuals) = group.weights, _residuals(group, people, scores)
    own = times[group.places] - np.average(times[group.places], weights=weights)
    leverage = weights * own / (weights * own**2).sum()
    error = float(leverage @ residuals)
    left = residuals - np.average(residuals, weights=weights) - error * own
    # As if each row had been left out of the line, which matters when a few dates lie far out.
    influence = leverage * left / np.sqrt((1 - leverage * own).clip(0.01))
    variance, _ = _variance(group, influence, fitted=weight > 0)
    value = weight * slope(scores, times) + error
    reach = reach_of(variance + unseen, (1 - 1 / weights.clip(1)) * influence**2)
    return Estimate(value, value - reach, value + reach)


def slope(values: Floats, times: Floats) -> float:
    centred = times - times.mean()
    return float(centred @ values / (centred @ centred))


def degrees_of_freedom(variance: float, from_checked: Floats) -> float:
    """Satterthwaite's: few, if a few checked rows make most of the variance."""
    wobble = float(np.square(from_checked).sum())
    return 2 * variance**2 / wobble if wobble else math.inf


def reach_of(variance: float, from_checked: Floats) -> float:
    return float(stdtrit(degrees_of_freedom(variance, from_checked), 0.975)) * math.sqrt(variance)


def _residuals(group: Group, people: Floats, scores: Floats) -> tuple[float, Floats]:
    own, width = scores[group.places], float(np.ptp(scores))
    weight = _model_weight(people, own, group.weights, 1 / width if width else 0)
    return weight, people - weight * own


def _model_weight(people: Floats, scores: Floats, weights: Floats, most: float) -> float:
    """The weight that gives the least variance: 0 for a useless model, and 1 for a perfect one."""
    (_, covariance), (_, variance) = np.cov(people, scores, aweights=weights, ddof=0)
    return float(np.clip(covariance / variance, 0, most)) if variance > 1e-12 else 0.0


def _variance(group: Group, influence: Floats, *, fitted: bool) -> tuple[float, Floats]:
    """The variance of a sum over the checked rows, and what each stratum's fixed size saves."""
    checked, rows = group.checked, len(influence)
    strata = checked.strata[group.rows]
    sums, own = (np.bincount(strata, w, len(checked.sizes)) for w in (influence, None))
    by_stratum: Floats = np.sqrt((1 - checked.counts / checked.sizes) / checked.counts) * sums
    variance = (1 - 1 / group.weights.clip(1)) @ influence**2 - by_stratum @ by_stratum
    spent = min(fitted + float((own / checked.counts) @ (1 - own / rows)), rows / 2)
    return max(float(variance), 0.0) * rows / (rows - spent), by_stratum
