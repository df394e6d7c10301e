"""What a scheme needs of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Reply:
    prompt: str  # as sent, chat template and all
    output: str  # as it came back
    visible: str | None  # without the model's thinking; None if that never ended


@dataclass(frozen=True)
class Likelihoods:
    prompt: str
    by_word: dict[str, float]  # natural logarithms


@dataclass(frozen=True)
class Generation:
    """One step's prompts, to be continued."""

    prompts: Sequence[str]
    max_new_tokens: int
    stop: Sequence[str]


@dataclass(frozen=True)
class Scoring:
    """One step's prompts, each to be scored with every word."""

    prompts: Sequence[str]
    words: Sequence[str]


class Model(Protocol):
    def generate(self, request: Generation) -> list[Reply]: ...

    def score(self, request: Scoring) -> list[Likelihoods]: ...

    def fits(self, prompt: str, new_tokens: int) -> bool:
        """Whether the model can read all of the prompt and still write that many tokens."""
