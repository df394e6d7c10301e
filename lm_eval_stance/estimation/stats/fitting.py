"""Regressions, corrected by design-based supervised learning (Egami et al. 2023).

A post enters the estimating equations once for each class. Its weights are its predicted
probabilities and, if it was checked, their errors over its chance of being drawn. Whatever the
predictions, the equations then average to those that people's labels on every post would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from lm_eval_stance.estimation.stats.checked import Checked, Floats, Integers, one_hot, sums
from lm_eval_stance.estimation.stats.effective_rows import (
    FEWEST_FOR_A_SLOPE,
    effective_rows,
    heaviest_row,
)
from lm_eval_stance.estimation.stats.estimator import degrees_of_freedom
from lm_eval_stance.estimation.stats.scores import SCORE_PENALTY, fitted_classes

Family = Literal["logistic", "linear", "poisson"]
_MOST_STEPS = 60
_LONGEST_POISSON_STEP = 2  # in any post's log of its mean, since a full step can overflow
_RIDGE_ROWS = 10  # a predictor's effect is shrunk as by this many rows that show none


@dataclass(frozen=True)
class Design:
    """The model's matrix and outcome, were every post of one class, for each that counts."""

    matrices: Sequence[Floats]  # one object throughout, unless stance is a predictor
    outcomes: Sequence[Floats]
    counts: Floats  # how much each post counts
    family: Family

    def rows(self, at: Integers) -> "Design":
        parts = {id(matrix): matrix[at] for matrix in self.matrices}
        return replace(
            self,
            matrices=[parts[id(matrix)] for matrix in self.matrices],
            outcomes=[each[at] for each in self.outcomes],
            counts=self.counts[at],
        )

    def means(self, matrix: Floats, estimate: Floats) -> Floats:
        linear = matrix @ estimate
        if self.family == "linear":
            return linear
        return np.asarray(expit(linear) if self.family == "logistic" else np.exp(linear))


@dataclass(frozen=True)
class Fit:
    """A regression's figures, each with an item for each term."""

    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    p: Floats


class NoSolution(Exception):
    """The estimating equations have no finite solution."""

    def __init__(self, term: int) -> None:
        self.term = term  # that runs off fastest


class TooFewRows(Exception):
    """A term rests on too few effective rows to be given."""

    def __init__(self, term: int, rows: float) -> None:
        self.term, self.rows = term, rows


def corrected_fit(
    design: Design, said: Sequence[Floats], checked: Checked, clusters: Integers | None = None
) -> Fit:
    """Fits the model as if people had labelled every post.

    `said` has columns of whatever the models said of each post, and may be empty.
    """
    at, classes = checked.at, len(design.matrices)
    weights = _predicted(design, said, checked)
    predicted, own = weights[at], design.rows(at)
    corrections = checked.weights[:, None] * (one_hot(checked.classes, classes) - predicted)
    weights[at] += corrections
    estimate = solve(design, weights)
    inverse = np.linalg.inv(_curvature(design, weights, estimate)).astype(float)
    influence = _gradients(design, weights, estimate) @ inverse
    (rows, terms), summed = influence.shape, influence
    factor = rows / (rows - terms) if design.family == "linear" else 1.0  # as statsmodels has them
    if clusters is not None:
        summed = sums(clusters, influence)
        factor = len(summed) / (len(summed) - 1) * (rows - 1) / (rows - terms)
    variances = factor * np.square(summed).sum(0)
    missing = 1 - 1 / checked.weights[checked.firsts, None]
    if checked.units is not None:
        errors = _gradients(own, corrections, estimate) @ inverse
        variances += _between_copies(errors, checked, clusters)
    unseen = _unseen_errors(own, checked, predicted, estimate, inverse)
    variances += np.maximum(unseen, _heavy_errors(design, checked, estimate, inverse))
    from_units = missing * checked.checked_totals(influence[at]) ** 2
    freedom = np.array(list(map(degrees_of_freedom, variances, from_units.T)))
    se = np.sqrt(variances)
    reach, p = stdtrit(freedom, 0.975) * se, 2 * stdtr(freedom, -np.abs(estimate) / se)
    return Fit(estimate, se, estimate - reach, estimate + reach, p)


def solve(design: Design, weights: Floats) -> Floats:
    """Solves the estimating equations by Newton's method.

    `weights` has a row for each post and a column for each class.
    """
    scale = np.max([np.abs(matrix).max(0) for matrix in design.matrices], 0)
    estimate: Floats = np.zeros(len(scale))
    for _ in range(_MOST_STEPS):
        gradient = sum(
            (outcomes - own * design.means(matrix, estimate)) @ matrix
            for matrix, own, outcomes in _by_matrix(design, weights)
        )
        try:
            step = np.linalg.solve(_curvature(design, weights, estimate), gradient)
        except np.linalg.LinAlgError:
            break
        if design.family == "poisson":
            longest = max(np.abs(matrix @ step).max() for matrix in design.matrices)
            step = step / max(longest / _LONGEST_POISSON_STEP, 1)
        estimate = np.asarray(estimate + step, float)
        if design.family == "linear" or np.abs(step * scale).max() < 1e-9:
            return np.asarray(estimate)
    raise NoSolution(int(np.argmax(np.abs(np.nan_to_num(estimate) * scale))))


def _by_matrix(design: Design, weights: Floats) -> list[tuple[Floats, Floats, Floats]]:
    """Each matrix, with its rows' weights and weighted outcomes."""
    by_class = weights.T * design.counts
    parts = [(w, w * y) for w, y in zip(by_class, design.outcomes, strict=True)]
    if design.matrices[0] is design.matrices[-1]:
        own, outcomes = np.sum(parts, 0)
        return [(design.matrices[0], own, outcomes)]
    return [(matrix, *part) for matrix, part in zip(design.matrices, parts, strict=True)]


def _gradients(design: Design, weights: Floats, estimate: Floats) -> Floats:
    total = np.zeros_like(design.matrices[0])
    for matrix, own, outcomes in _by_matrix(design, weights):
        total += matrix * (outcomes - own * design.means(matrix, estimate))[:, None]
    return total


def _curvature(design: Design, weights: Floats, estimate: Floats) -> Floats:
    total = np.zeros((len(estimate), len(estimate)))
    for matrix, own, _ in _by_matrix(design, weights):
        if design.family != "linear":
            own = own * design.means(matrix, estimate)
        if design.family == "logistic":
            own = own * design.means(matrix, -estimate)
        total += (matrix.T * own) @ matrix
    return total


def _between_copies(errors: Floats, checked: Checked, clusters: Integers | None) -> Floats:
    """The variance that the sandwich misses, as a post's copies are drawn together."""
    errors = errors * np.sqrt(1 - 1 / checked.weights)[:, None]
    counted = errors
    if clusters is not None:
        pairs = clusters[checked.at] * len(checked) + checked.unit_of_checked
        counted = sums(np.unique(pairs, return_inverse=True)[1], errors)
    together = np.square(checked.checked_totals(errors)).sum(0)
    return np.asarray((together - np.square(counted).sum(0)).clip(0))


def _heavy_errors(design: Design, checked: Checked, estimate: Floats, inverse: Floats) -> Floats:
    """The variance of errors on the heaviest rows, where few checked rows are as heavy.

    Raises if a term rests on too few rows.
    """
    found, weights, drawn = (
        np.zeros(len(estimate)),
        checked.per_unit(checked.post_weights),
        checked.drawn,
    )
    if checked.is_census:
        return found
    by_class = [
        (matrix, design.counts * (outcomes - design.means(matrix, estimate)))
        for matrix, outcomes in zip(design.matrices, design.outcomes, strict=True)
    ]
    for term, effects in enumerate(inverse.T):
        sway = checked.totals(np.ptp([m @ effects * errors for m, errors in by_class], axis=0))
        if sway.any() and (rows := effective_rows(sway, weights, drawn)) < FEWEST_FOR_A_SLOPE:
            raise TooFewRows(term, rows)
        usual = np.sort((sway * (weights - 1))[drawn])[-FEWEST_FOR_A_SLOPE:][0]
        found[term] = 2 * (heaviest_row(sway, weights - 1) ** 2 - usual**2)  # as a share adds two
    return found


def _unseen_errors(
    design: Design, checked: Checked, predicted: Floats, estimate: Floats, inverse: Floats
) -> Floats:
    """The variance that is missing where the checked rows show fewer errors than they should.

    A small group's rows may by luck hold none, though the model errs as often there as elsewhere.
    """
    (rows, classes), firsts = predicted.shape, checked.firsts
    cases = (one_hot(np.full(rows, each), classes) for each in range(classes + 1))  # one ignored
    by_class = np.array([checked.checked_totals(_gradients(design, c, estimate)) for c in cases])
    by_class, weights = by_class @ inverse, checked.weights[firsts]
    predicted = np.column_stack([predicted, 1 - predicted.sum(1)])[firsts]
    people = one_hot(checked.classes[firsts].clip(max=classes), classes + 1)
    squares = np.square(by_class - np.einsum("is,sit->it", predicted, by_class))
    excess = np.einsum("is,sit->it", predicted - people, squares)
    return np.asarray((weights * (weights - 1) @ excess).clip(0))


def _predicted(design: Design, said: Sequence[Floats], checked: Checked) -> Floats:
    """Each class's probability, from what the models said and the formula's variables."""
    known = np.column_stack([design.matrices[0], design.outcomes[0]])
    known -= known.mean(0)
    known /= known.std(0) + 1e-12
    penalties = [SCORE_PENALTY] * sum(each.shape[1] for each in said) + [_RIDGE_ROWS] * known.shape[
        1
    ]
    classes = len(design.matrices)
    every_class = max(classes, int(checked.classes.max()) + 1)
    return fitted_classes([*said, known], penalties, checked, every_class)[:, :classes].copy()
