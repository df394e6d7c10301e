"""The three stances and the words a prompt offers for them."""

from dataclasses import dataclass
from typing import Literal

Stance = Literal["agree", "disagree", "neutral"]
STANCES: tuple[Stance, ...] = ("agree", "disagree", "neutral")


@dataclass(frozen=True)
class AnswerWords:
    agree: str
    disagree: str

    @property
    def stances(self) -> dict[str, Stance]:
        """The four words on offer, in prompt order, and what each means."""
        return {
            self.agree: "agree",
            self.disagree: "disagree",
            "neutral": "neutral",
            "unrelated": "neutral",
        }

    def word_for(self, stance: Stance) -> str:
        return {"agree": self.agree, "disagree": self.disagree, "neutral": "neutral"}[stance]


FOR_AGAINST = AnswerWords("for", "against")
SUPPORTS_DENIES = AnswerWords("supports", "denies")
