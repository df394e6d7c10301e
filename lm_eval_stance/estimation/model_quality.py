"""How well the model's labels match people's, weighted so as to speak of the whole file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.posts import NO_LABEL, Integers
from lm_eval_stance.estimation.sheets.checked import Checked

_RESAMPLES = 4000
_METRICS = {"macro_f1": "macro-F1", "f_avg": "F_avg", "acc": "accuracy"}
_SHAPE = len(STANCES), NO_LABEL + 1


@dataclass(frozen=True)
class Quality:
    checked: int
    scores: dict[str, tuple[float, float]]  # each with its standard error
    kappa: float
    table: pd.DataFrame  # the confusion matrix as shares of all posts, with precision and recall

    def __str__(self) -> str:
        scores = [
            f"{name} {value:.3f} ± {error:.3f}" for name, (value, error) in self.scores.items()
        ]
        scores.append(
            "Cohen's kappa " + ("undefined" if np.isnan(self.kappa) else f"{self.kappa:.3f}")
        )
        shown = (
            self.table
            if self.table["model: no label"].any()
            else self.table.drop(columns="model: no label")
        )
        rows = [
            [stance, *(f"{each:.1%}" for each in shares), *map(_ratio, (precision, recall))]
            for stance, *shares, precision, recall in shown.to_numpy()
        ]
        return (
            f"The model, on {self.checked:,} checked rows, weighted (± standard error):\n"
            f"{', '.join(scores)}\n\n{tabulate(rows, list(shown), disable_numparse=True)}"
        )


def quality_of(labels: Integers, checked: Checked, rows: Integers) -> Quality:
    """How well the model's labels match people's on those rows of the sheet."""
    people, strata = checked.stances[rows], checked.strata[rows]
    cells = np.ravel_multi_index((people, labels[checked.at[rows]]), _SHAPE)
    rng = np.random.default_rng(0)
    counts: Any = np.zeros(_SHAPE)
    resampled: Any = np.zeros((_RESAMPLES, *_SHAPE))
    for stratum in np.unique(strata):
        own = np.bincount(cells[strata == stratum], minlength=counts.size)
        weight = checked.sizes[stratum] / checked.counts[stratum]
        counts += weight * own.reshape(_SHAPE)
        drawn = rng.multinomial(own.sum(), own / own.sum(), _RESAMPLES)
        resampled += weight * drawn.reshape(-1, *_SHAPE)
    scorer = Scorer.of(STANCES[each] for each in np.unique(people))
    scores = {
        name: (scorer.score(metric, counts), float(scorer.scores(metric, resampled).std(ddof=1)))
        for metric, name in _METRICS.items()
        if scorer.applies(metric)
    }
    shares = counts / counts.sum()
    hits, by_people, by_model = shares.diagonal(), shares.sum(1), shares.sum(0)[:NO_LABEL]
    table = pd.DataFrame(shares, columns=[f"model: {each}" for each in (*STANCES, "no label")])
    table.insert(0, "people", STANCES)
    with np.errstate(invalid="ignore", divide="ignore"):
        table["precision"], table["recall"] = hits / by_model, hits / by_people
        kappa = 1 - (1 - hits.sum()) / np.round(1 - by_people @ by_model, 12)
    return Quality(len(rows), scores, float(kappa) if np.isfinite(kappa) else np.nan, table)


def _ratio(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.3f}"
