"""What can be scored with no language model: the lines that a model should beat."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import data_hash, load_splits, published_rows
from lm_eval_stance.report.runs import Integers, Rows, Run

FOLDS = 5
NAMES = ("majority class", "target alone", "TF-IDF + linear")
_TOKEN = re.compile(r"[#@]?\w+|[!?]")


@dataclass(frozen=True)
class References:
    macro_f1: dict[str, float]  # by name
    fitted_on: str


@dataclass(frozen=True)
class _Guesses:
    by_name: dict[str, dict[str, int]]  # each reference's stance for each row's id
    fitted_on: str


class Referee:
    """Fits each dataset once, however many boards show it."""

    def __init__(self) -> None:
        self._whole: dict[str, tuple[list[Row], _Guesses] | None] = {}

    def references(self, same_rows: list[Run]) -> References | None:
        """From the whole dataset if it is on this machine, else from the samples' rows."""
        run = same_rows[0]
        training_set = DATASETS[run.dataset].training_set if run.dataset in DATASETS else None
        scored = next((each.answers.rows for each in same_rows if each.answers), None)
        if run.data_hash not in self._whole:
            found = _local_rows(run)
            self._whole[run.data_hash] = (found, _guesses(found, training_set)) if found else None
        whole = self._whole[run.data_hash]
        if scored is None and whole and not run.chosen_rows:
            scored = Rows.of(whole[0][: run.rows])
        if scored is None or (training_set and not whole):
            return None
        guesses = whole[1] if whole else _guesses(scored.rows, None)
        scores = {}
        for name, by_id in guesses.by_name.items():
            answers = np.array([by_id[row.id] for row in scored.rows])
            scores[name] = run.scorer.score("macro_f1", scored.counts(answers))
        return References(scores, guesses.fitted_on)


def _local_rows(run: Run) -> list[Row]:
    dataset = DATASETS.get(run.dataset)
    with suppress(StanceError):
        if dataset and store.is_present(dataset):
            splits = load_splits(dataset)
            if data_hash(splits) == run.data_hash:
                return list(splits.test)
    return []


def folds_by_post(posts: Integers) -> Integers:
    return (np.random.default_rng(0).permutation(int(posts.max()) + 1) % FOLDS)[posts].astype("i4")


def _guesses(test: list[Row], training_set: str | None) -> _Guesses:
    """From the training file if there is one, else from the folds that lack each row's post."""
    if training_set:
        scored = {post_key(row.text) for row in test}
        published = published_rows(DATASETS[training_set])
        train = [row for row in published if post_key(row.text) not in scored]
        rows, source = [*train, *test], f"trained on {len(train):,} rows of {training_set}"
        is_test = [np.arange(len(rows)) >= len(train)]
    else:
        ordered = Rows.of(test)
        rows, source = ordered.rows, f"cross-validated on {len(test):,} rows"
        folds = folds_by_post(ordered.posts)
        is_test = [folds == fold for fold in np.unique(folds)] if folds.any() else []
    found = _predict(rows, is_test, majority_of=len(rows) - len(test) or len(rows))
    start = len(rows) - len(test)
    ids = [row.id for row in rows[start:]]
    by_name = {
        name: dict(zip(ids, guesses[start:].tolist(), strict=True))
        for name, guesses in zip(NAMES, found, strict=True)
    }
    return _Guesses(by_name, source)


def _predict(rows: list[Row], tests: list[NDArray[np.bool_]], majority_of: int) -> list[Integers]:
    """Each test's rows are guessed from all the others."""
    gold = np.array([STANCES.index(row.label) for row in rows], np.int32)
    majority = np.full_like(gold, np.bincount(gold[:majority_of]).argmax())
    by_target, by_text = majority.copy(), majority.copy()
    _, targets = np.unique([row.target for row in rows], return_inverse=True)
    hasher = HashingVectorizer(
        analyzer=_features, n_features=1 << 18, alternate_sign=False, norm=None
    )
    features = hasher.transform(rows)
    for test in tests:
        train = ~test
        votes = np.zeros((targets.max() + 1, 3))
        np.add.at(votes, (targets[train], gold[train]), 1)
        # The overall shares, each under one vote, settle ties and unseen targets.
        by_target[test] = (votes + votes.sum(0) / (votes.sum() + 1)).argmax(1)[targets[test]]
        if len(set(gold[train])) == 1:
            by_text[test] = gold[train][0]
            continue
        classifier = LinearSVC(class_weight="balanced", dual=True, tol=1e-2, random_state=0)
        model = make_pipeline(TfidfTransformer(sublinear_tf=True), classifier)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            by_text[test] = model.fit(features[train], gold[train]).predict(features[test])
    return [majority, by_target, by_text]


def _features(row: Row) -> list[str]:
    """Words are also crossed with the target, as one post can be for one and against another."""
    words = _TOKEN.findall(row.text.lower())
    crossed = (f"{row.target}\t{word}" for word in ["", *words])
    return [*words, *map(" ".join, pairwise(words)), *crossed]
