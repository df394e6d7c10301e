"""Shares, their differences and their trends, from a model's scores and people's labels on a few.

This is power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic's PPI++), for a
sample drawn without replacement from the file whose share is wanted. A figure is worked out three
times: from people's labels, and from the scores both on those rows and on all. The gap between the
last two is the luck of the draw, and is taken off the first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import stdtrit

from lm_eval_stance.estimation.stats.checked import Checked, Estimate, Floats
from lm_eval_stance.estimation.stats.effective_rows import (
    FEWEST_FOR_A_SHARE,
    FEWEST_FOR_A_SLOPE,
    effective_rows,
    heaviest_row,
)
from lm_eval_stance.estimation.stats.scores import model_weight

Z = NormalDist().inv_cdf(0.975)
_FEWEST_BY_WEIGHT = 5  # effective rows, where some posts count for far more than others


@dataclass(frozen=True)
class Share(Estimate):
    """A class's share of a group."""

    worth: float  # the rows of a simple draw, with no model, whose interval would be as narrow
    spread: float  # the variance of one row's error, which says how many rows a margin needs
    by_stratum: Floats  # the parts of its error that it shares with other groups, per unit of error


Found = TypeVar("Found", bound=Estimate)


@dataclass(frozen=True)
class Group:
    """The posts that one figure speaks of."""

    checked: Checked
    counts: Floats  # how much each post counts
    scores: Floats  # each post's, for each class that is not ignored. Those classes come first

    @cached_property
    def post_weights(self) -> Floats:
        """Scaled to its known size, since chance gave it more or fewer rows than its due."""
        weights, at = self.checked.post_weights, self.checked.at
        is_open = weights != 1
        if not (self.counts * is_open)[at].any():
            is_open = np.ones(len(weights), bool)
        counts = self.counts * is_open
        return np.where(is_open, weights * counts.sum() / (counts[at] @ weights[at] or 1), 1)

    @cached_property
    def weights(self) -> Floats:
        """What each checked post counts for."""
        return (self.counts * self.post_weights)[self.checked.at]

    @cached_property
    def is_kept(self) -> Floats:
        """For each checked post, 1 unless people put it in a class that is ignored."""
        return np.asarray(self.checked.classes < self.scores.shape[1], float)

    @cached_property
    def kept_by_model(self) -> Floats:
        """How likely each post is to be kept, by the scores."""
        return np.ones(len(self.counts)) if self.is_kept.all() else self.scores.sum(1) + 1e-9

    @cached_property
    def kept_share(self) -> float:
        return round(float(self.weights @ self.is_kept / (self.weights.sum() or 1)), 9)

    @cached_property
    def rows(self) -> float:
        """The effective rows that a share rests on."""
        return self.rows_for(self.counts)

    @property
    def has_enough(self) -> bool:
        if self.checked.is_census or self.rows >= FEWEST_FOR_A_SHARE:
            return self.kept_share > 0
        # Heavy weights or copies widen the interval, but it is given if a plain share would be.
        checked, ones = self.checked, np.ones(len(self.counts))
        plain = max(self.rows_for(each) for each in (ones, ones / checked.copies))
        return self.rows >= _FEWEST_BY_WEIGHT and plain >= FEWEST_FOR_A_SHARE

    def rows_for(self, sway: Floats) -> float:
        """The effective rows of a figure that each post moves this far."""
        checked = self.checked
        weights = checked.per_unit(checked.post_weights)
        return effective_rows(checked.totals(sway), weights, checked.drawn) * self.kept_share


def corrected_shares(group: Group) -> list[Share] | None:
    """Each class's share, or None if too few rows were checked."""
    if not group.has_enough:
        return None
    return _adding_up([_share(group, place) for place in range(group.scores.shape[1])], 1)


def trends(group: Group, times: Floats) -> list[Estimate] | None:
    """Each class's least-squares slope over its posts' times, or None if too few were checked."""
    checked = group.checked
    if not group.has_enough or not np.ptp(times[checked.at][group.weights * group.is_kept > 0]):
        return None
    unseen = 0.0
    if not checked.is_census:
        away = times - np.average(times, weights=group.counts)
        sway = group.counts * np.abs(away) / (group.counts @ away**2)
        if group.rows_for(sway) < FEWEST_FOR_A_SLOPE:
            return None
        # As in Fay and Feuer's interval, it allows for one more error, on the row that weighs most.
        others = checked.per_unit(group.post_weights - 1).clip(0)
        unseen = (heaviest_row(checked.totals(sway), others) / group.kept_share) ** 2
    found = []
    for place in range(group.scores.shape[1]):
        line = _corrected(group, place, times)
        reach = reach_of(line.variance + unseen, line.from_units)
        found.append(Estimate(line.value, line.value - reach, line.value + reach))
    return _adding_up(found, 0)


def difference(first: Share, second: Share) -> Estimate:
    """The difference between two groups with no row in common, from their intervals (Newcombe)."""
    # A stratum's rows are fixed in number, so more in one group are fewer in the other.
    correlation = -float(first.by_stratum @ second.by_stratum)

    def reach(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    value = first.value - second.value
    below = reach(first.value - first.low, second.high - second.value)
    above = reach(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above)


def plain_fit(values: Floats, weights: Floats, times: Floats | None) -> tuple[float, Floats]:
    """The weighted mean or, given times, the slope. And how far each row moves it."""
    mean = float(np.average(values, weights=weights))
    if times is None:
        return mean, weights * (values - mean) / weights.sum()
    away = times - np.average(times, weights=weights)
    leverage = weights * away / (weights @ away**2)
    slope = float(leverage @ values)
    # As if each row had been left out of the line, which matters when a few dates lie far out.
    stretch = np.sqrt((1 - leverage * away).clip(0.01))
    return slope, leverage * (values - mean - slope * away) / stretch


def degrees_of_freedom(variance: float, from_units: Floats) -> float:
    """Satterthwaite's: few, if a few checked rows make most of the variance."""
    wobble = float(np.square(from_units).sum())
    return 2 * variance**2 / wobble if wobble else math.inf


def reach_of(variance: float, from_units: Floats) -> float:
    """Half the width of a 95% interval."""
    return float(stdtrit(degrees_of_freedom(variance, from_units), 0.975)) * math.sqrt(variance)


class _Corrected(NamedTuple):
    value: float
    variance: float
    from_units: Floats  # what each checked unit adds to the variance
    by_stratum: Floats  # what each stratum's fixed size takes off it, as a square root
    errors: Floats  # of a row that lacks the class and one that has it, at the extreme scores


def _corrected(group: Group, place: int, times: Floats | None) -> _Corrected:
    checked, at, firsts = group.checked, group.checked.at, group.checked.firsts
    people, own_times = (
        np.asarray(checked.classes == place, float),
        None if times is None else times[at],
    )
    value, influence = plain_fit(people, group.weights * group.is_kept, own_times)
    errors, weight = np.array([[0.0], [1.0]]) - value, 0.0
    scores, kept = group.scores[:, place] / group.kept_by_model, group.kept_by_model
    if not checked.is_census and (width := float(np.ptp(scores))) > 1e-9:
        theirs, its = [
            (own * (each - np.average(each, weights=own * checked.weights)))[firsts]
            for each, own in ((people, group.is_kept), (scores[at], kept[at]))
        ]
        weight = model_weight(theirs, its, checked.weights[firsts], most=1 / width)
        in_sample, of_scores = plain_fit(scores[at], group.weights * kept[at], own_times)
        value += weight * (plain_fit(scores, group.counts * kept, times)[0] - in_sample)
        influence = influence - weight * of_scores
        errors = errors - weight * (np.array([scores.min(), scores.max()]) - in_sample)

    # Hájek's variance, which is the usual one where a stratum's units had equal chances.
    influence, strata = checked.checked_totals(influence), checked.strata[firsts]
    (sizes, slack), units = checked.by_stratum, len(firsts)
    missing = (1 - 1 / checked.weights[firsts]) * (not checked.is_census)
    by_stratum = np.bincount(strata, missing * influence, len(sizes)) / np.sqrt(slack.clip(1e-12))
    from_units = (1 - 1 / group.post_weights[at][firsts].clip(1)) * influence**2
    own = np.bincount(strata, minlength=len(sizes))
    spent = min((weight > 0) + float((own / sizes.clip(1)) @ (1 - own / units)), units / 2)
    variance = max(float(from_units.sum() - by_stratum @ by_stratum), 0) * units / (units - spent)
    return _Corrected(value, variance, from_units, by_stratum, errors)


def _share(group: Group, place: int) -> Share:
    value, variance, _, by_stratum, errors = _corrected(group, place, None)
    counts, posts = group.counts, len(group.counts)
    if group.checked.is_census:
        return Share(value, value, value, posts, 0.0, by_stratum)

    # With few disagreements the usual interval shrinks to nothing. As in Agresti and Coull's, which
    # this becomes with a useless model, about two rows that have the class and two that lack it are
    # added. The model is right on half of them, and each weighs as much as any row could.
    rows, unchecked = group.rows, max(1 - 1 / float(group.post_weights.max()), 1e-9)
    real = rows / (rows + Z**2)
    shift = (1 - real) * float(errors.mean())
    spread = real * (variance * rows / unchecked + shift**2)
    spread += (1 - real) * float(np.square(errors - shift).mean())
    centre, deviation = value + unchecked * shift, math.sqrt(unchecked * spread / (rows + Z**2))
    ends = (value, min(centre - Z * deviation, value), max(centre + Z * deviation, value))
    value, low, high = (min(max(each, 0.0), 1.0) for each in ends)

    plain = max(centre * (1 - centre), 0) * posts * (counts @ counts) / counts.sum() ** 2
    worth = (plain - (Z * deviation) ** 2) / (deviation**2 * group.kept_share + plain / posts)
    return Share(value, low, high, max(worth, 0), spread / group.kept_share, by_stratum / deviation)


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
