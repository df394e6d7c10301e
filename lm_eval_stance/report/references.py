"""What can be scored with no language model: the lines that a model should beat."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from lm_eval_stance.data import store
from lm_eval_stance.data.catalog import DATASETS
from lm_eval_stance.data.records import Row
from lm_eval_stance.data.splits import load_splits
from lm_eval_stance.errors import StanceError
from lm_eval_stance.provenance import data_hash
from lm_eval_stance.report.runs import Integers, Rows, Run

FOLDS = 5
NAMES = ("majority class", "target alone", "TF-IDF + linear")
_TOKEN = re.compile(r"[#@]?\w+|[!?]")


@dataclass(frozen=True)
class References:
    macro_f1: dict[str, float]  # by name
    fitted_rows: int


class Referee:
    """Fits each dataset once, however many boards show it."""

    def __init__(self) -> None:
        self._whole: dict[str, tuple[list[Row], dict[str, dict[str, int]]] | None] = {}

    def references(self, same_rows: list[Run]) -> References | None:
        """Fitted on the whole dataset if it is on this machine, else on the samples' rows."""
        run = same_rows[0]
        scored = next((each.answers.rows for each in same_rows if each.answers), None)
        if run.data_hash not in self._whole:
            found = _local_rows(run)
            self._whole[run.data_hash] = (found, _guesses(Rows.of(found))) if found else None
        whole = self._whole[run.data_hash]
        if scored is None and whole and not run.chosen_rows:
            scored = Rows.of(whole[0][: run.rows])
        if scored is None:
            return None
        fitted, guesses = whole or (scored.rows, _guesses(scored))
        scores = {
            name: run.scorer.score(
                "macro_f1", scored.counts(np.array([by_id[r.id] for r in scored.rows]))
            )
            for name, by_id in guesses.items()
        }
        return References(scores, len(fitted))


def _local_rows(run: Run) -> list[Row]:
    dataset = DATASETS.get(run.dataset)
    with suppress(StanceError):
        if dataset and store.status(dataset, store.data_folder()) == "present":
            splits = load_splits(dataset)
            if data_hash(splits) == run.data_hash:
                return list(splits.test)
    return []


def folds_by_post(posts: Integers) -> Integers:
    return (np.random.default_rng(0).permutation(int(posts.max()) + 1) % FOLDS)[posts].astype("i4")


def _guesses(rows: Rows) -> dict[str, dict[str, int]]:
    """Each reference's stance for each row, from the folds that lack the row's post."""
    majority = np.full_like(rows.gold, np.bincount(rows.gold).argmax())
    by_target, by_text = majority.copy(), majority.copy()
    _, targets = rows.targets
    hasher = HashingVectorizer(
        analyzer=_features, n_features=1 << 18, alternate_sign=False, norm=None
    )
    features, folds = hasher.transform(rows.rows), folds_by_post(rows.posts)
    for fold in np.unique(folds) if folds.any() else ():
        train, test = folds != fold, folds == fold
        votes = np.zeros((targets.max() + 1, 3))
        np.add.at(votes, (targets[train], rows.gold[train]), 1)
        # The overall shares, each under one vote, settle ties and unseen targets.
        by_target[test] = (votes + votes.sum(0) / (votes.sum() + 1)).argmax(1)[targets[test]]
        if len(set(rows.gold[train])) == 1:
            by_text[test] = rows.gold[train][0]
            continue
        classifier = LinearSVC(class_weight="balanced", dual=True, tol=1e-2, random_state=0)
        model = make_pipeline(TfidfTransformer(sublinear_tf=True), classifier)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            by_text[test] = model.fit(features[train], rows.gold[train]).predict(features[test])
    ids = [row.id for row in rows.rows]
    return {
        name: dict(zip(ids, guesses.tolist(), strict=True))
        for name, guesses in zip(NAMES, (majority, by_target, by_text), strict=True)
    }


def _features(row: Row) -> list[str]:
    """Words are also crossed with the target, as one post can be for one and against another."""
    words = _TOKEN.findall(row.text.lower())
    crossed = (f"{row.target}\t{word}" for word in ["", *words])
    return [*words, *map(" ".join, pairwise(words)), *crossed]
