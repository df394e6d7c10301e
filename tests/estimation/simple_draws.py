"""Short ways to call the estimators."""

import numpy as np

from lm_eval_stance.estimation.sheets.checked import Checked
from lm_eval_stance.estimation.stats.estimator import Group, corrected_shares


def simple_group(people, posts, at):
    """`people` says which of the posts at these places agree. The rest disagree."""
    checked = Checked(at, np.where(people, 0, 1), np.zeros(len(at), int), np.array([posts]))
    return Group(np.arange(posts), np.arange(len(at)), checked)


def both_sides(scores):
    return np.column_stack([scores, 1 - np.asarray(scores, float)])


def simple_share(people, scores, at):
    return corrected_shares(simple_group(people, len(scores), at), both_sides(scores))[0]
