"""Krippendorff's alpha for nominal labels."""

import numpy as np

from lm_eval_stance.core.bootstrap import percentile_interval, resamples
from lm_eval_stance.estimation.stats.checked import Estimate, Floats, Integers

_RESAMPLES = 4000


def alpha_of(counts: Integers) -> Estimate | None:
    """Alpha, from how many coders gave each post each class.

    Its interval resamples posts. It is None if all labels are one, as agreement then means nothing.
    """
    if np.count_nonzero(counts.sum(0)) < 2:
        return None
    kinds, repeats = np.unique(counts, axis=0, return_counts=True)
    votes = kinds.sum(1)
    unlike = (votes**2 - (kinds**2).sum(1)) / (votes - 1)

    def alpha(rows: Integers) -> Floats:
        totals, everything = rows @ kinds, rows @ votes
        by_chance = (everything**2 - (totals**2).sum(-1)) / (everything - 1)
        with np.errstate(invalid="ignore"):
            return np.asarray(1 - rows @ unlike / by_chance)

    drawn = resamples(repeats, _RESAMPLES, np.random.default_rng(0))
    return Estimate(float(alpha(repeats)), *percentile_interval(alpha(drawn)))
