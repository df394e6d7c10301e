"""The centre: a predictor takes posts, and gives one prediction each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.records import ModelIdentity, RunRecord
from lm_eval_stance.core.seen import SeenPosts
from lm_eval_stance.core.stances import STANCES, Stance

Probabilities = dict[Stance, float]  # in the order of STANCES

OK, UNREADABLE = "ok", "unreadable"
# A gap is a row on which the model gave no whole reply. Only a failed one may do better next time.
GAPS = FILTERED, REFUSED, TOO_LONG, CUT_OFF, FAILED = (
    "filtered",
    "refused",
    "too long",
    "cut off",
    "failed",
)
NOT_ENGLISH = "not English"  # and the model is not known to read that language
FOLLOW_UP = "follow-up"  # the name of the step that asks again, for the word alone


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that a model was asked, and what it gave."""

    name: str
    prompt: str  # as sent
    output: str | None = None  # as it came back, thinking and all
    log_likelihoods: dict[str, float] | None = None
    unfinished: bool = False  # its thinking never ended
    cut_off: bool = False  # the token budget ended it
    more_room: bool = False  # it was made again, with more tokens
    reasoning: str | None = None  # thinking that a server gave apart from the output
    gap: str | None = None  # why there is no output
    error: str | None = None  # what the server said of that


@dataclass(frozen=True, slots=True)
class Prediction:
    """What a predictor made of one post."""

    stance: Stance | None
    status: str = OK  # or why there is no stance
    word: str = ""  # the model's own, or the start of an unreadable answer
    probabilities: Probabilities | None = None
    shortened: bool = False
    steps: tuple[Step, ...] = ()
    by: str = ""  # the model, if the predictor handed the post to another than its own

    @property
    def was_asked_again(self) -> bool:
        return bool(self.steps) and self.steps[-1].name == FOLLOW_UP

    @property
    def own_stance(self) -> Stance | None:
        """The stance, if the model gave it without being asked again."""
        return None if self.was_asked_again else self.stance


class Predictor(Protocol):
    """Anything that gives posts a stance."""

    identity: ModelIdentity
    record: RunRecord
    seen: SeenPosts  # in training or as demonstrations
    posts_at_once: int  # enough to fill a batch, and few enough that a kill costs minutes at most

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        """A prediction for each post, in order.

        A post's prediction does not depend on the others.
        """

    def cannot_read(self, post: Post) -> str | None:
        """Why a label for this post would be made up, if it would."""


def most_likely(probabilities: Probabilities) -> Stance:
    """The stance with the highest probability. A tie goes to the earlier."""
    return max(STANCES, key=probabilities.__getitem__)


def normalised(weights: Probabilities) -> Probabilities:
    """The weights, scaled to sum to 1."""
    total = sum(weights.values())
    return {stance: weights[stance] / total for stance in STANCES}
