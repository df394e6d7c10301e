"""How many checked rows an estimate really rests on, where rows stand for unequal numbers of posts.

The checked rows alone cannot say: a stratum that few rows were drawn from may hold much of a group
and none of its checked rows. So this goes by every post's weight, drawn or not.
"""

import numpy as np

from lm_eval_stance.estimation.posts import Floats, Integers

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

    It is Kish's number, or fewer if one row could outweigh those that were drawn.
    """
    carried = sway[at] * weights[at]
    if not carried.any():
        return 0.0
    kish = carried.sum() ** 2 / np.square(carried).sum()
    scaled = weights * sway.sum() / carried.sum()
    return round(float(min(kish, sway.sum() / heaviest_row(sway, scaled))), 6)
