"""Logistic and linear models, corrected by design-based supervised learning (Egami et al. 2023).

A post enters the estimating equations once for each stance. Its weights are its predicted
probabilities and, if it was checked, their errors over its chance of being drawn. Whatever the
predictions, the equations then average to those that people's labels on every post would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from lm_eval_stance.estimation.posts import Floats, Integers, one_hot
from lm_eval_stance.estimation.stats.effective_rows import (
    FEWEST_FOR_A_SLOPE,
    effective_rows,
    heaviest_row,
)
from lm_eval_stance.estimation.stats.estimator import degrees_of_freedom

_MOST_STEPS = 40
_RIDGE_ROWS = 10  # a predictor's effect is shrunk as by this many rows that show none


@dataclass(frozen=True)
class Design:
    """The model's matrix and outcome, were every post to agree, to disagree, or to be neutral."""

    matrices: Sequence[Floats]  # one object three times, unless stance is a predictor
    outcomes: Sequence[Floats]
    is_logistic: bool

    def rows(self, at: Integers) -> "Design":
        parts = {id(matrix): matrix[at] for matrix in self.matrices}
        matrices = [parts[id(matrix)] for matrix in self.matrices]
        return Design(matrices, [each[at] for each in self.outcomes], self.is_logistic)


@dataclass(frozen=True)
class Sample:
    at: Integers  # among the design's rows
    stances: Integers
    post_weights: Floats  # the posts that each of the design's rows would stand for, if checked

    @property
    def weights(self) -> Floats:
        return self.post_weights[self.at]


@dataclass(frozen=True)
class Fit:
    estimate: Floats
    se: Floats
    low: Floats
    high: Floats
    p: Floats


class NoSolution(Exception):
    def __init__(self, term: int) -> None:
        self.term = term  # that runs off fastest


class TooFewRows(Exception):
    def __init__(self, term: int, rows: float) -> None:
        self.term, self.rows = term, rows


def corrected_fit(
    design: Design, scores: Floats, sample: Sample, clusters: Integers | None = None
) -> Fit:
    """Fits the model as if people had labelled every post.

    `scores` has columns of whatever the model said of each post, and may have none.
    """
    weights = _predicted(design, scores, sample)
    predicted = weights[sample.at]
    weights[sample.at] += sample.weights[:, None] * (one_hot(sample.stances) - predicted)
    estimate = solve(design, weights)
    inverse = np.linalg.inv(_curvature(design, weights, estimate)).astype(float)
    influence = _gradients(design, weights, estimate) @ inverse
    (rows, terms), summed = influence.shape, influence
    factor = 1.0 if design.is_logistic else rows / (rows - terms)  # as statsmodels has them
    if clusters is not None:
        summed = np.column_stack([np.bincount(clusters, each) for each in influence.T])
        factor = len(summed) / (len(summed) - 1) * (rows - 1) / (rows - terms)
    variances = factor * np.square(summed).sum(0)
    unseen = _unseen_errors(design.rows(sample.at), sample, predicted, estimate, inverse)
    variances += np.maximum(unseen, _heavy_errors(design, sample, estimate, inverse))
    from_checked = (1 - 1 / sample.weights[:, None]) * influence[sample.at] ** 2
    freedom = np.array(list(map(degrees_of_freedom, variances, from_checked.T)))
    se = np.sqrt(variances)
    reach, p = stdtrit(freedom, 0.975) * se, 2 * stdtr(freedom, -np.abs(estimate) / se)
    return Fit(estimate, se, estimate - reach, estimate + reach, p)


def solve(design: Design, weights: Floats) -> Floats:
    """Solves the estimating equations by Newton's method.

    `weights` has a row for each post and a column for each stance.
    """
    scale = np.max([np.abs(matrix).max(0) for matrix in design.matrices], 0)
    estimate = step = np.zeros(len(scale))
    for _ in range(_MOST_STEPS):
        gradient = _gradients(design, weights, estimate).sum(0)
        try:
            step = np.linalg.solve(_curvature(design, weights, estimate), gradient)
        except np.linalg.LinAlgError:
            break
        estimate = estimate + step
        if not design.is_logistic or np.abs(step * scale).max() < 1e-9:
            return np.asarray(estimate)
    raise NoSolution(int(np.argmax(np.abs(np.nan_to_num(estimate) * scale))))


def _by_matrix(design: Design, weights: Floats) -> list[tuple[Floats, Floats, Floats]]:
    """Each matrix, with its rows' weights and weighted outcomes."""
    parts = [(w, w * y) for w, y in zip(weights.T, design.outcomes, strict=True)]
    if design.matrices[0] is design.matrices[-1]:
        own, outcomes = np.sum(parts, 0)
        return [(design.matrices[0], own, outcomes)]
    return [(matrix, *part) for matrix, part in zip(design.matrices, parts, strict=True)]


def _gradients(design: Design, weights: Floats, estimate: Floats) -> Floats:
    total = np.zeros_like(design.matrices[0])
    for matrix, own, outcomes in _by_matrix(design, weights):
        means = expit(matrix @ estimate) if design.is_logistic else matrix @ estimate
        total += matrix * (outcomes - own * means)[:, None]
    return total


def _curvature(design: Design, weights: Floats, estimate: Floats) -> Floats:
    total = np.zeros((len(estimate), len(estimate)))
    for matrix, own, _ in _by_matrix(design, weights):
        if design.is_logistic:
            own = own * expit(matrix @ estimate) * expit(-matrix @ estimate)
        total += (matrix.T * own) @ matrix
    return total


def _heavy_errors(design: Design, sample: Sample, estimate: Floats, inverse: Floats) -> Floats:
    """The variance of errors on the heaviest rows, where few checked rows are as heavy.

    Raises if a term rests on too few rows.
    """
    found, weights = np.zeros(len(estimate)), sample.post_weights
    if len(sample.at) == len(weights):
        return found
    by_stance = []
    for matrix, outcomes in zip(design.matrices, design.outcomes, strict=True):
        means = expit(matrix @ estimate) if design.is_logistic else matrix @ estimate
        by_stance.append((matrix, outcomes - means))
    for term, effects in enumerate(inverse.T):
        sway = np.ptp([matrix @ effects * errors for matrix, errors in by_stance], axis=0)
        if sway.any() and (rows := effective_rows(sway, weights, sample.at)) < FEWEST_FOR_A_SLOPE:
            raise TooFewRows(term, rows)
        usual = np.sort((sway * (weights - 1))[sample.at])[-FEWEST_FOR_A_SLOPE:][0]
        found[term] = 2 * (heaviest_row(sway, weights - 1) ** 2 - usual**2)  # as a share adds two
    return found


def _unseen_errors(
    design: Design, sample: Sample, predicted: Floats, estimate: Floats, inverse: Floats
) -> Floats:
    """The variance that is missing where the checked rows show fewer errors than they should.

    A small group's rows may by luck hold none, though the model errs as often there as elsewhere.
    """
    stances, rows = range(predicted.shape[1]), len(predicted)
    by_stance = np.array([_gradients(design, one_hot(np.full(rows, s)), estimate) for s in stances])
    by_stance = by_stance @ inverse
    squares = np.square(by_stance - np.einsum("is,sit->it", predicted, by_stance))
    excess = np.einsum("is,sit->it", predicted - one_hot(sample.stances), squares)
    return np.asarray((sample.weights * (sample.weights - 1) @ excess).clip(0))


def _predicted(design: Design, scores: Floats, sample: Sample) -> Floats:
    """Each stance's probability, by ridge regression on the scores and the formula's variables.

    A checked row's own answer is left out of its prediction, so its error is an honest one.
    """
    known = np.column_stack([design.matrices[0], design.outcomes[0]])
    known -= known.mean(0)
    known /= known.std(0) + 1e-12
    features = np.column_stack([np.ones(len(known)), scores, known])
    penalties = [1e-9, *[0.3] * scores.shape[1], *[_RIDGE_ROWS] * known.shape[1]]
    own, people = features[sample.at], one_hot(sample.stances)
    weighted = own.T * sample.weights / sample.weights.mean()
    smoother = np.linalg.solve(weighted @ own + np.diag(penalties), weighted)
    predicted = features @ (smoother @ people)
    leverage = np.einsum("ij,ji->i", own, smoother)[:, None]
    predicted[sample.at] = people - (people - predicted[sample.at]) / (1 - leverage)
    predicted = predicted.clip(0, 1)
    return np.asarray(predicted / predicted.sum(1, keepdims=True))
