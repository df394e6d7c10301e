"""The baselines' scores on a column's rows, for a board where nobody has run them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import baseline_rows, data_hash, load_splits
from lm_eval_stance.predictors.baselines import LEARNERS, SCHEME, Baseline
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.report.runs import PLACES, Rows, Run

TITLES = {"majority": "majority class", "target": "target alone", "tfidf": "TF-IDF + linear"}


@dataclass(frozen=True)
class References:
    macro_f1: dict[str, float]  # by the baseline's name
    fitted_on: str


class Referee:
    """Fits each dataset once, however many boards show it."""

    def __init__(self) -> None:
        self._fitted: dict[str, tuple[list[Baseline], str]] = {}

    def references(self, same_rows: list[Run]) -> References | None:
        """From the whole dataset if it is on this machine, else from the samples' rows."""
        run, whole = same_rows[0], _local_rows(same_rows[0])
        dataset = (DATASETS | QUICK_PARTS).get(run.dataset)
        scored = next((each.answers.rows for each in same_rows if each.answers), None)
        if scored is None and whole and not run.chosen_rows:
            scored = Rows.of(whole[: run.rows])
        if scored is None or (dataset and dataset.has_training_split and not whole):
            return None
        if not whole or run.data_hash not in self._fitted:
            self._fitted[run.data_hash] = _fit(whole or scored.rows, dataset if whole else None)
        baselines, fitted_on = self._fitted[run.data_hash]
        scores, posts = {}, [row.post for row in scored.rows]
        for baseline in baselines:
            answers = np.array([PLACES[each.stance] for each in baseline.predict(posts)])
            scores[baseline.identity.model] = run.scorer.score("macro_f1", scored.counts(answers))
        return References(scores, fitted_on)


def _fit(test: list[Row], dataset: Dataset | None) -> tuple[list[Baseline], str]:
    rows = baseline_rows(dataset, test) if dataset else test
    has_split = bool(dataset and dataset.has_training_split)
    method = Method(SCHEME, training_rows=rows, cross_validated=not has_split)
    fitted_on = f"cross-validated on {len(rows):,} rows"
    if dataset and has_split:
        fitted_on = (
            f"trained on {len(rows):,} rows of {dataset.training_set or 'its training split'}"
        )
    return [Baseline(name, method) for name in LEARNERS], fitted_on


def _local_rows(run: Run) -> list[Row]:
    dataset = (DATASETS | QUICK_PARTS).get(run.dataset)
    with suppress(StanceError):
        if dataset and store.is_present(dataset):
            splits = load_splits(dataset)
            if data_hash(splits) == run.data_hash:
                return list(splits.test)
    return []
