"""How many new tokens a model gets, at first and at most."""

from dataclasses import dataclass
from typing import Self

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.records import AnswerProtocol

PAPER_TOKENS, REASONING_TOKENS, FOLLOW_UP_TOKENS = 50, 256, 32
EXPLAINING_TOKENS = 512  # the most for an answer that explains before its verdict
THINKING_TOKENS = 2048  # on top of a step's own


@dataclass(frozen=True)
class Budget:
    """The new tokens of one kind of step."""

    first: int
    if_cut_off: int  # before a verdict
    if_thinking: int  # still, when the tokens ran out

    @classmethod
    def fixed(cls, tokens: int) -> Self:
        return cls(tokens, tokens, tokens)


@dataclass(frozen=True)
class Budgets:
    """The new tokens of each kind of step in a run."""

    answer: Budget
    reasoning: Budget
    follow_up: Budget | None  # None if there is only one question

    @classmethod
    def of(
        cls,
        protocol: AnswerProtocol = "fair",
        answer: int | None = None,
        reasoning: int | None = None,
        *,
        thinks: bool = False,
        window: int | None = None,
    ) -> Self:
        """A number that the user chose is never raised."""

        def growing(usual: int, if_cut_off: int) -> Budget:
            most = usual + THINKING_TOKENS
            most = max(usual, min(most, window // 2)) if window else most
            return Budget.fixed(most) if thinks else Budget(usual, if_cut_off, most)

        if protocol == "paper":
            return cls(
                Budget.fixed(answer or PAPER_TOKENS), Budget.fixed(reasoning or PAPER_TOKENS), None
            )
        return cls(
            Budget.fixed(answer) if answer else growing(PAPER_TOKENS, EXPLAINING_TOKENS),
            Budget.fixed(reasoning) if reasoning else growing(REASONING_TOKENS, REASONING_TOKENS),
            growing(FOLLOW_UP_TOKENS, FOLLOW_UP_TOKENS),
        )


def chosen_tokens(name: str, given: object) -> int:
    """A number of tokens that a user gave, checked."""
    if not str(given).isdecimal() or int(str(given)) < 1:
        raise StanceError(f"{name} must be a whole number above 0, not {given!r}.")
    return int(str(given))
