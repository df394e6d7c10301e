"""A share from a model's labels on all rows and people's on a few.

This is power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic's PPI++), for a
sample drawn without replacement from the file whose share is wanted.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_Z = NormalDist().inv_cdf(0.975)
# The four kinds of checked row: whether people gave it the stance, and whether the model did.
_PEOPLE, _MODEL = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


@dataclass(frozen=True)
class Share:
    value: float
    low: float
    high: float


def corrected_share(
    people: NDArray[np.bool_], model: NDArray[np.bool_], model_share: float, rows: int
) -> Share:
    """`people` and `model` say which checked rows got the stance. The rest describe all rows."""
    counts = np.bincount(2 * people + model, minlength=4).astype(float)
    weight = _model_weight(counts)
    residuals = _PEOPLE - weight * _MODEL
    value = weight * model_share + float(np.average(residuals, weights=counts))

    # With few disagreements the usual interval shrinks to nothing. As in Agresti and Coull's,
    # which this becomes at a weight of 0, about one row of each kind is added.
    padded, unchecked = counts + _Z**2 / 4, 1 - len(people) / rows
    mean = float(np.average(residuals, weights=padded))
    variance = float(np.average((residuals - mean) ** 2, weights=padded)) / padded.sum()
    centre = value + unchecked * (weight * model_share + mean - value)
    reach = _Z * math.sqrt(unchecked * variance)
    ends = (value, min(centre - reach, value), max(centre + reach, value))
    return Share(*(min(max(each, 0.0), 1.0) for each in ends))


def _model_weight(counts: NDArray[np.float64]) -> float:
    """The weight that gives the least variance: 0 for a useless model, and 1 for a perfect one."""
    (_, covariance), (_, variance) = np.cov(_PEOPLE, _MODEL, aweights=counts, ddof=0)
    return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-12 else 0.0
