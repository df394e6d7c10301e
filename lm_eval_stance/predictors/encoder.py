"""What NLI models and classifiers have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lm_eval_stance.backends.language import is_other_language, reads_english_only
from lm_eval_stance.core.posts import Post, Texts
from lm_eval_stance.core.prediction import NOT_ENGLISH, TOO_LONG, Prediction
from lm_eval_stance.predictors.method import Method

if TYPE_CHECKING:
    from lm_eval_stance.backends.encoder.model import Encoder, Scored

# Fewer bits seldom move the gap between two stances' probabilities by this much.
_CLOSE_CALL = 0.02


class EncoderPredictor(ABC):
    """A predictor that has an encoder score some texts for each post."""

    _languages: Sequence[str] = ("en",)  # that it reads, if its tokenizer is an English one

    def __init__(self, encoder: "Encoder", method: Method, **particulars: Any) -> None:
        self._encoder, self._method = encoder, method
        self._english_only = reads_english_only(encoder.tokenizer)
        self._leaves_room = lru_cache(maxsize=1024)(encoder.leaves_room)
        self.identity, self.seen = encoder.identity, encoder.seen
        self.posts_at_once = encoder.posts_at_once
        self.record = method.record(probabilities=True, **particulars)

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        asked = list(filter(self.fits, dict.fromkeys(posts)))
        found = self._predicted(asked)
        if self._encoder.is_narrow:
            found |= self._predicted([p for p in asked if _is_close(found[p])], exact=True)
        return [found.get(post, Prediction(None, TOO_LONG)) for post in posts]

    def _predicted(self, posts: Sequence[Post], *, exact: bool = False) -> dict[Post, Prediction]:
        scored = self._encoder.score(self.texts(posts), quiet=self._method.in_chunks, exact=exact)
        return dict(zip(posts, self._judge(posts, scored), strict=True))

    def fits(self, post: Post) -> bool:
        return self._leaves_room(self._fixed_text(post))

    def cannot_read(self, post: Post) -> str | None:
        if reason := self._encoder.cannot_read(post):
            return reason
        # A target is often a name, whose language cannot be told unless its script is another.
        texts = [post.text] if post.target.isascii() else [post.text, post.target]
        is_other = self._english_only and any(is_other_language(t, self._languages) for t in texts)
        return NOT_ENGLISH if is_other else None

    @abstractmethod
    def texts(self, posts: Sequence[Post]) -> Texts:
        """What the model reads, in scoring and in training."""

    @abstractmethod
    def _judge(self, posts: Sequence[Post], scored: Sequence["Scored"]) -> list[Prediction]: ...

    @abstractmethod
    def _fixed_text(self, post: Post) -> str:
        """The longest text that is read with the post, and is never shortened."""


def _is_close(prediction: Prediction) -> bool:
    *_, second, first = 0.0, 0.0, *sorted((prediction.probabilities or {}).values())
    return first - second < _CLOSE_CALL


def log_sum(logs: Sequence[float]) -> float:
    best = max(logs)
    return best + math.log(sum(math.exp(each - best) for each in logs))


def log_softmax(labels: Sequence[str], logits: Sequence[float]) -> dict[str, float]:
    return {label: logit - log_sum(logits) for label, logit in zip(labels, logits, strict=True)}
