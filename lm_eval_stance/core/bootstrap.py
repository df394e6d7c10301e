"""The bootstrap: how a total would vary if its units, such as posts, were drawn again."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Number = TypeVar("Number", np.int64, np.float64)
_DRAWS_AT_ONCE = 500


def resamples(sizes: NDArray[np.int64], draws: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """For each draw, how many units of each kind it holds. `sizes` has how many there are."""
    total = int(sizes.sum())
    if total > len(sizes):
        return rng.multinomial(total, sizes / total, draws)
    # Where each unit is its own kind, counting picks is several times as fast.
    picks = (rng.integers(total, size=total) for _ in range(draws))
    return np.stack([np.bincount(each, minlength=total) for each in picks])


def resampled_totals(
    units: NDArray[Number], draws: int, rng: np.random.Generator | None = None
) -> NDArray[Number]:
    """The sum of `units` over its first axis, in each draw.

    Equal units are drawn as one kind, so the time hardly depends on how many there are.
    """
    kinds, sizes = np.unique(units, axis=0, return_counts=True)
    rng = rng or np.random.default_rng(0)
    counts = (min(_DRAWS_AT_ONCE, draws - done) for done in range(0, draws, _DRAWS_AT_ONCE))
    return np.concatenate([np.tensordot(resamples(sizes, n, rng), kinds, 1) for n in counts])


def percentile_interval(draws: NDArray[np.float64]) -> tuple[float, float]:
    """The middle 95% of a figure's draws, less any in which it is undefined."""
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return float(low), float(high)
