"""What can be scored with no language model: the lines that a model should beat."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.backends.arguments import HF_NAMES
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Post, Row, rows_hash
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts, post_hashes
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method

SCHEME = "baseline"
FOLDS = 5
# Chinese and Japanese have no spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[#@]?[^\W{_UNSPACED}]+|[{_UNSPACED}!?]")

Guess = Callable[[Sequence[Post]], list[Stance]]


def _fit_majority(rows: Sequence[Row]) -> Guess:
    counts = Counter(row.label for row in rows)
    return lambda posts: [max(STANCES, key=counts.__getitem__)] * len(posts)


def _fit_target(rows: Sequence[Row]) -> Guess:
    """Each target's commonest stance. The overall counts settle ties and unseen targets."""
    overall = Counter(row.label for row in rows)
    votes = Counter((row.target.casefold(), row.label) for row in rows)
    return lambda posts: [
        max(STANCES, key=lambda stance: (votes[post.target.casefold(), stance], overall[stance]))
        for post in posts
    ]


def _fit_tfidf(rows: Sequence[Row]) -> Guess:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    if len({row.label for row in rows}) == 1:
        return _fit_majority(rows)
    model = make_pipeline(
        HashingVectorizer(analyzer=_features, n_features=1 << 18, alternate_sign=False, norm=None),
        TfidfTransformer(sublinear_tf=True),
        LinearSVC(class_weight="balanced", dual=True, tol=1e-2, random_state=0),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit([row.post for row in rows], [row.label for row in rows])
    return lambda posts: list(model.predict(posts).tolist())


def _features(post: Post) -> list[str]:
    """Words are also crossed with the target, as one post can be for one and against another."""
    words = _TOKEN.findall(post.text.lower())
    crossed = (f"{post.target}\t{word}" for word in ["", *words])
    return [*words, *map(" ".join, pairwise(words)), *crossed]


LEARNERS = {"majority": _fit_majority, "target": _fit_target, "tfidf": _fit_tfidf}


def recognises(spec: ModelSpec) -> bool:
    return spec.name.lower() in LEARNERS and spec.backend in HF_NAMES


def load(spec: ModelSpec) -> Factory:
    if spec.adapter:
        raise StanceError(f"{spec.name} takes no adapter.")
    return partial(Baseline, spec.name.lower())


class Baseline:
    """A predictor that is fitted in a moment, and that any real model should beat."""

    posts_at_once = 4096

    def __init__(self, name: str, method: Method) -> None:
        rows, fit = method.training_rows, LEARNERS[name]
        self.identity = ModelIdentity(name, SCHEME)
        self.record = method.record(probabilities=False, demonstrations_hash=rows_hash(rows))
        self._fold_of: dict[str, int] = {}  # by row, so that a probe's changed post keeps its fold
        if method.cross_validated and name == "majority":
            # Folds of an even dataset would differ in their majority, and so score as a coin does.
            self.seen, self._guesses = NONE_SEEN, [fit(rows)]
        elif method.cross_validated:
            # Each post is judged from the folds that lack it, so none counts as seen.
            rows = sorted(rows, key=lambda row: row.id)
            keys = [post_key(row.text) for row in rows]
            posts = list(dict.fromkeys(keys))
            dealt = dict(zip(posts, deal_folds(len(posts)).tolist(), strict=True))
            folds, self.seen = [dealt[key] for key in keys], NONE_SEEN
            self._fold_of = {row.id: fold for row, fold in zip(rows, folds, strict=True)}
            self._guesses = [
                fit([row for row, own in zip(rows, folds, strict=True) if own != fold] or rows)
                for fold in range(FOLDS)
            ]
        else:
            self.seen = SeenPosts(hashes=post_hashes(r.text for r in rows)) | method.labeller_saw
            self._guesses = [fit(rows)]

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        by_fold: dict[int, list[Post]] = defaultdict(list)
        for post in posts:
            by_fold[self._fold_of.get(post.row_id, 0)].append(post)
        found: dict[Post, Stance] = {}
        for fold, own in by_fold.items():
            found.update(zip(own, self._guesses[fold](own), strict=True))
        return [Prediction(found[post]) for post in posts]

    def cannot_read(self, post: Post) -> None:
        return None


def deal_folds(posts: int) -> NDArray[np.int32]:
    """A fold for each of this many posts, the same in every run."""
    return (np.random.default_rng(0).permutation(posts) % FOLDS).astype(np.int32)
