"""The default labeller: each post goes to the model of ours that reads its language best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.defaults import MULTILINGUAL_MODEL, MULTILINGUAL_REVISION
from lm_eval_stance.predictors.method import Method


class ByLanguage:
    """Hands the multilingual model what the first cannot read. It is loaded only if needed."""

    def __init__(self, first: Predictor, spec: ModelSpec, method: Method) -> None:
        self._first, self._method = first, method
        shared = {name: spec.args[name] for name in ("cache_dir", "token") if name in spec.args}
        args = shared | {"revision": MULTILINGUAL_REVISION}
        self._spec = replace(spec, name=MULTILINGUAL_MODEL, args=args, unless_given={})
        self.identity, self.record, self.seen = first.identity, first.record, first.seen
        self.posts_at_once = first.posts_at_once

    @cached_property
    def _second(self) -> Predictor:
        return nli.load(self._spec)(self._method)

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        others = {
            post: self._second.cannot_read(post) for post in posts if self._first.cannot_read(post)
        }
        own, handed = [p for p in posts if p not in others], [p for p in others if not others[p]]
        found = {post: Prediction(None, why) for post, why in others.items() if why}
        found.update(zip(own, self._first.predict(own), strict=True))
        for post, said in zip(handed, self._second.predict(handed) if handed else (), strict=True):
            found[post] = replace(said, by=MULTILINGUAL_MODEL)
        return [found[post] for post in posts]

    def cannot_read(self, post: Post) -> None:
        """Never known beforehand: `predict` gives a post that neither reads its status."""
