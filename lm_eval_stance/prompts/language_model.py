"""What a scheme needs of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Protocol, Self

from lm_eval_stance.core.prediction import Step

# A step as it went, and what a later one may read of its output: all but the thinking.
Reply = tuple[Step, str]

# Room for the longest answer word, even at one token a letter.
WORD_TOKENS = 12


class Conversation(str):
    """A prompt for a chat model that has several turns: the user's, the model's, and so on."""

    turns: Sequence[str]

    @classmethod
    def of(cls, turns: Sequence[str]) -> Self:
        made = cls("\n\n".join(turns))
        made.turns = turns
        return made


def messages_of(prompt: str) -> list[dict[str, str]]:
    """A prompt as a chat's messages, in which the user and the model take turns."""
    roles = cycle(("user", "assistant"))
    turns = prompt.turns if isinstance(prompt, Conversation) else [prompt]
    return [{"role": next(roles), "content": turn} for turn in turns]


@dataclass(frozen=True)
class Generation:
    """One step's prompts, to be continued."""

    name: str
    prompts: Sequence[str]
    max_new_tokens: int
    stop: Sequence[str]
    words: Sequence[str] = ()  # on offer, if this step gives the answer


@dataclass(frozen=True)
class Scoring:
    """One step's prompts, each to be scored with every word."""

    name: str
    prompts: Sequence[str]
    words: Sequence[str]
    max_new_tokens: int = WORD_TOKENS  # for a server, which scores only what it writes


Request = Generation | Scoring


class LanguageModel(Protocol):
    """All that running a scheme needs of a model."""

    def run(self, request: Request) -> list[Reply]: ...

    def fits(self, prompt: str, new_tokens: int) -> bool:
        """Whether the model can read all of the prompt and still write that many tokens."""
