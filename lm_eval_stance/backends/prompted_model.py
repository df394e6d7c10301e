"""What a predictor needs to know of a language model, local or served."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from lm_eval_stance.backends.lm.thinking import Thinking
from lm_eval_stance.core.records import LikelihoodSource, ModelIdentity
from lm_eval_stance.core.seen import SeenPosts
from lm_eval_stance.prompts.language_model import Generation, LanguageModel, Reply, Scoring

GREEDY: dict[str, Any] = {"do_sample": False, "temperature": 0.0}


def chosen_stop(gen_kwargs: Mapping[str, Any]) -> list[str]:
    """The user's own stop strings, if any."""
    until = gen_kwargs.get("until") or []
    return [until] if isinstance(until, str) else list(until)


class PromptedModel(LanguageModel, Protocol):
    """A model that answers prompts, wherever it runs."""

    identity: ModelIdentity
    seen: SeenPosts
    thinking: Thinking
    window: int | None
    tokenizer: Any  # None if it is out of reach
    special_tokens: Collection[str]
    posts_at_once: int

    def prepare(self, words: Sequence[str], *, likelihood: bool) -> LikelihoodSource:
        """Gets ready to score these words, alone or beside a written answer.

        Raises if it cannot.
        """

    def request_settings(self, answer_tokens: int) -> dict[str, Any] | None:
        """What a server is sent with the last prompt of a row."""


class HarnessSteps(Protocol):
    """The two halves of a step that passes through lm-eval's evaluator."""

    def requests(self, step: Generation | Scoring) -> list[Any]: ...

    def replies(self, step: Generation | Scoring, sent: Sequence[Any]) -> list[Reply]: ...
