"""What a scheme needs of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lm_eval_stance.core.prediction import Step

# A step as it went, and what a later one may read of its output: all but the thinking.
Reply = tuple[Step, str]

# Room for the longest answer word, even at one token a letter.
WORD_TOKENS = 12


@dataclass(frozen=True)
class Generation:
    """One step's prompts, to be continued."""

    name: str
    prompts: Sequence[str]
    max_new_tokens: int
    stop: Sequence[str]
    thinking_tokens: int = 0  # more that a row may have, if it turns out to be thinking
    words: Sequence[str] = ()  # on offer, if this step gives the answer


@dataclass(frozen=True)
class Scoring:
    """One step's prompts, each to be scored with every word."""

    name: str
    prompts: Sequence[str]
    words: Sequence[str]
    thinking_tokens: int = 0


class Model(Protocol):
    def run(self, request: Generation | Scoring) -> list[Reply]: ...

    def fits(self, prompt: str, new_tokens: int) -> bool:
        """Whether the model can read all of the prompt and still write that many tokens."""
