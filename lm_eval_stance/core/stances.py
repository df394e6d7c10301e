"""The three stances and the words a prompt offers for them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypeVar

from lm_eval_stance.core.errors import StanceError

Stance = Literal["agree", "disagree", "neutral"]
STANCES: tuple[Stance, ...] = ("agree", "disagree", "neutral")
TWO_STANCES = STANCES[:2]
Label = TypeVar("Label", bound=str)


def majority(votes: Collection[Label]) -> Label | None:
    """The label that has more than half of the votes, if any has."""
    return next((each for each, count in Counter(votes).items() if 2 * count > len(votes)), None)


@dataclass(frozen=True)
class AnswerWords:
    """The words that a prompt offers for the stances."""

    agree: str
    disagree: str
    offers_neutral: bool = True

    @property
    def stances(self) -> dict[str, Stance]:
        """The words on offer, in prompt order, and what each means."""
        sides: dict[str, Stance] = {self.agree: "agree", self.disagree: "disagree"}
        if not self.offers_neutral:
            return sides
        return sides | {"neutral": "neutral", "unrelated": "neutral"}

    def __str__(self) -> str:
        return f"{self.agree}/{self.disagree}"

    def word_for(self, stance: Stance) -> str:
        return {"agree": self.agree, "disagree": self.disagree, "neutral": "neutral"}[stance]


FOR_AGAINST = AnswerWords("for", "against")
SUPPORTS_DENIES = AnswerWords("supports", "denies")


def answer_words(name: str | None) -> tuple[AnswerWords, str]:
    """The pair that a user named, and what a prompt calls the target with it."""
    key = "/".join((name or str(FOR_AGAINST)).lower().replace(",", " ").replace("/", " ").split())
    for words, target_field in ((FOR_AGAINST, "entity"), (SUPPORTS_DENIES, "claim")):
        if key == str(words):
            return words, target_field
    raise StanceError(f"The answer words must be {FOR_AGAINST} or {SUPPORTS_DENIES}, not {name!r}.")
