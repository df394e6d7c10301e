"""A predictor that has learnt from the checked rows, yet judges no post that it learnt from."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.core.seen import SeenPosts

FOLDS = 5


def fold_of(text: str) -> int:
    """A post's fold, by its text alone so that its copies and its other targets share it."""
    return int.from_bytes(hashlib.sha256(post_key(text).encode()).digest()[:8]) % FOLDS


class CrossFitted:
    """A predictor that hands each post to the one which did not learn from its fold.

    `of_fold` gives the predictor that learnt from the other folds. `seen` is what all had seen
    before that.
    """

    def __init__(self, of_fold: Callable[[int], Predictor], seen: SeenPosts) -> None:
        first = of_fold(0)
        self._of_fold, self.seen, self.cannot_read = of_fold, seen, first.cannot_read
        self.identity, self.record = first.identity, first.record
        self.posts_at_once = first.posts_at_once

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        by_fold: dict[int, list[Post]] = defaultdict(list)
        for post in posts:
            by_fold[fold_of(post.text)].append(post)
        found: dict[Post, Prediction] = {}
        for fold, own in by_fold.items():
            found.update(zip(own, self._of_fold(fold).predict(own), strict=True))
        return [found[post] for post in posts]
