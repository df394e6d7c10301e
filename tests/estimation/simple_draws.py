"""Short ways to call the estimators."""

import numpy as np

from lm_eval_stance.estimation.stats.checked import Checked
from lm_eval_stance.estimation.stats.estimator import Group, corrected_shares


def simple_draw(people, posts, at):
    """`people` says which of the posts at these places agree. The rest disagree."""
    order, weights = np.argsort(at), np.full(posts, posts / len(at))
    return Checked(at[order], np.where(people, 0, 1)[order], weights, np.zeros(len(at), int))


def simple_group(people, scores, at):
    return Group(simple_draw(people, len(scores), at), np.ones(len(scores)), both_sides(scores))


def both_sides(scores):
    return np.column_stack([scores, 1 - np.asarray(scores, float)])


def simple_share(people, scores, at):
    return corrected_shares(simple_group(people, scores, at))[0]
