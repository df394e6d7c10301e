"""From all that the models said of each post, a score for each class that follows people's."""

from collections.abc import Sequence

import numpy as np

from lm_eval_stance.estimation.stats.checked import Checked, Floats, one_hot

SCORE_PENALTY = 0.3
# A blend is fitted on the checked rows, so a slight gain over one plain column may be luck.
_MOST_LEFT_BY_A_BLEND = 0.98


def fitted_classes(
    columns: Sequence[Floats], penalties: Sequence[float], checked: Checked, classes: int
) -> Floats:
    """Each post's probability of each class, by ridge regression on the checked rows.

    A checked post's own answer is left out of its prediction, so its error is an honest one.
    """
    features = np.column_stack([np.ones(len(checked.post_weights)), *columns])
    firsts, unit = checked.firsts, checked.unit_of_checked
    own, people = features[checked.at[firsts]], one_hot(checked.classes[firsts], classes)
    weighted = own.T * checked.weights[firsts] / checked.weights[firsts].mean()
    smoother = np.linalg.solve(weighted @ own + np.diag([1e-9, *penalties]), weighted)
    predicted = features @ (smoother @ people)
    leverage = np.einsum("ij,ji->i", own, smoother)[:, None]
    missed = (people - predicted[checked.at[firsts]]) / (1 - leverage).clip(1e-9)
    pull = np.einsum("ij,ji->i", features[checked.at], smoother[:, unit])[:, None]
    predicted[checked.at] -= pull * missed[unit]
    np.clip(predicted, 0, 1, out=predicted)
    predicted /= predicted.sum(1, keepdims=True).clip(1e-9)
    return np.asarray(predicted)


def best_scores(said: Sequence[Floats], checked: Checked, classes: int, kept: int) -> Floats:
    """For each of the first `kept` classes, the score that leaves the least error.

    `said` has each model's labels and its probabilities, with a column for each class. The score
    is one of those or a blend of all, which alone can tell what share of a post is to be ignored.
    """
    if not said or checked.is_census:
        return np.zeros((len(checked.post_weights), kept))
    blend = fitted_classes(
        said, [SCORE_PENALTY] * sum(each.shape[1] for each in said), checked, classes
    )
    if (checked.classes >= kept).any():
        return blend[:, :kept]
    at, weights = checked.at[checked.firsts], checked.weights[checked.firsts]
    # Probabilities are often too modest, and squaring sharpens them with nothing to fit.
    sharper = [
        each**2 / np.square(each).sum(1, keepdims=True).clip(1e-9)
        for each in said
        if (each % 1).any()
    ]
    scores, options = np.empty((len(blend), kept)), [*said, *sharper, blend]
    for place, people in enumerate(one_hot(checked.classes[checked.firsts], kept).T):
        left = []
        for option in (each[at, place] for each in options):
            residuals = people - model_weight(people, option, weights, np.inf) * option
            left.append(float(np.cov(residuals, aweights=weights, ddof=0)))
        left[-1] /= _MOST_LEFT_BY_A_BLEND
        scores[:, place] = options[np.argmin(np.round(left, 12))][:, place]
    return scores


def model_weight(people: Floats, scores: Floats, weights: Floats, most: float) -> float:
    """The weight that gives the least variance: 0 for a useless model, and 1 for a perfect one."""
    (_, covariance), (_, variance) = np.cov(people, scores, aweights=weights, ddof=0)
    return float(np.clip(covariance / variance, 0, most)) if variance > 1e-12 else 0.0
