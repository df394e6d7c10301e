"""How many checked rows an estimate really rests on, where rows stand for unequal numbers of posts.

The checked rows alone cannot say: a stratum that few rows were drawn from may hold much of a group
and none of its checked rows. So this goes by every post's weight, drawn or not.
"""

import numpy as np

from lm_eval_stance.estimation.stats.checked import Floats, Integers

FEWEST_FOR_A_SHARE, FEWEST_FOR_A_SLOPE = 30, 10


def heaviest_row(sway: Floats, weights: Floats) -> float:
    """The most that one checked row could move an estimate.

    `sway` is how far each post's stance moves it, and `weights` how many posts each would stand for
    if drawn. A few stray posts cannot move it by more than they hold between them.
    """
    order = np.argsort(-sway * weights)
    return float(np.minimum((sway * weights)[order], sway[order].cumsum() / 2).max())


def effective_rows(sway: Floats, weights: Floats, at: Integers) -> float:
    """The size of a simple draw that would do as well. `at` has the checked posts' places.

    It is Kish's number, or fewer if one row could outweigh those that were drawn. A post that was
    sure to be drawn adds no error, however heavy it is.
    """
    carried, is_open = sway[at] * weights[at], weights != 1
    if not carried.any():
        return 0.0
    kish = carried.sum() ** 2 / np.square(carried).sum()
    if (by_chance := carried[is_open[at]]).any():
        kish = max(kish, carried.sum() * by_chance.sum() / np.square(by_chance).sum())
    heaviest = heaviest_row(sway * is_open, weights * sway.sum() / carried.sum())
    return round(float(min(kish, sway.sum() / heaviest) if heaviest else kish), 6)
