"""How well a model's labels match people's, weighted so as to speak of all the posts."""

from dataclasses import dataclass

import numpy as np

from lm_eval_stance.core.bootstrap import percentile_interval, resamples
from lm_eval_stance.estimation.stats.checked import Booleans, Checked, Estimate, Floats, Integers

_RESAMPLES = 2000
_MOST_KINDS = 500  # of rows in a resample, past which their weights are rounded


@dataclass(frozen=True)
class Quality:
    """One model's scores against people's labels."""

    macro_f1: Estimate
    accuracy: Estimate
    kappa: float  # Cohen's, or NaN if all labels are one
    confusion: Floats  # shares of the posts, by people's class and the model's, with none last


def quality_of(
    labels: Integers, checked: Checked, is_scored: Booleans, kept: int
) -> Quality | None:
    """A model's scores on the posts that people put in the first `kept` classes.

    `labels` has every post's. Macro-F1 is over the classes that people used and `is_scored` marks.
    """
    classes, firsts = len(is_scored), checked.firsts
    people, said = checked.classes[firsts], labels[checked.at[firsts]] % (classes + 1)
    if (people < kept).sum() < 2:
        return None
    weights = checked.checked_totals(checked.weights)
    cells = people * (classes + 1) + said
    shape = classes, classes + 1
    counts = np.bincount(cells, weights, classes * (classes + 1)).reshape(shape)

    kinds, sizes = np.unique(np.column_stack([cells, weights]), axis=0, return_counts=True)
    if len(kinds) > _MOST_KINDS:
        rounded = np.exp(np.log(weights).round(1))
        kinds, sizes = np.unique(np.column_stack([cells, rounded]), axis=0, return_counts=True)
    tables = np.eye(counts.size)[kinds[:, 0].astype(int)] * kinds[:, 1:]
    drawn = resamples(sizes, _RESAMPLES, np.random.default_rng(0)) @ tables
    both = np.concatenate([counts[None], drawn.reshape(-1, *shape)])[:, :kept]
    hits, by_people, by_model = both.diagonal(0, 1, 2), both.sum(2), both.sum(1)[:, :kept]
    averaged = is_scored[:kept] & (by_people[0] > 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        f1 = (2 * hits / (by_people + by_model).clip(1e-12))[:, averaged].sum(1) / max(
            averaged.sum(), 1
        )
        accuracy = hits.sum(1) / by_people.sum(1)
        by_chance = by_people[0] @ by_model[0] / by_people[0].sum() ** 2
        kappa = 1 - (1 - accuracy[0]) / np.round(1 - by_chance, 12)
    macro, right = (
        Estimate(float(each[0]), *percentile_interval(each[1:])) for each in (f1, accuracy)
    )
    return Quality(
        macro, right, float(kappa) if np.isfinite(kappa) else np.nan, counts / counts.sum()
    )
