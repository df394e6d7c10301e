"""Does the model read the target? Asks again with another target, and with harmless changes."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from lm_eval_stance.core.metrics import count_outcomes
from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import GAPS, Prediction
from lm_eval_stance.core.stances import SUPPORTS_DENIES

if TYPE_CHECKING:
    from lm_eval_stance.evaluation.task import Task

Predict = Callable[[Sequence[Post]], list[Prediction]]
Probed = dict[int, tuple[Post, Prediction]]  # by the place of each row that a probe changed

TARGET = "unrelated target"
# Of the same kinds as datasets' targets, and about nothing that they discuss. Another of a
# dataset's own would not do: a post against one candidate is often for the other.
_UNRELATED = {
    "entity": ("indoor gardening", "chess tournaments", "wooden sailing boats", "origami"),
    "claim": (
        "honey never spoils",
        "chess should be played on larger boards",
        "ferns grow best in the shade",
        "wooden boats are easy to repair",
    ),
    "question": (
        "Should libraries lend out garden tools?",
        "Should chess be played on larger boards?",
        "Should honey be sold in square jars?",
    ),
    "merger": ("Bluefern Bakeries and Tallow Press", "Orchard Kites and Pebble Stationery"),
}
_MENTION = re.compile(r"(?<![\w@])@\w+")


def _swap_target(post: Post, task: "Task") -> Post:
    kind = "claim" if task.dataset.words == SUPPORTS_DENIES else "entity"
    kind = task.dataset.target_field if task.dataset.target_field in _UNRELATED else kind
    others = _UNRELATED["question" if post.target.endswith("?") else kind]
    return replace(post, target=others[zlib.crc32(post.text.encode()) % len(others)])


def _lower_case(post: Post, _: "Task") -> Post:
    return replace(post, text=post.text.lower())


def _strip_links(post: Post, _: "Task") -> Post:
    return _without(post, LINK.sub(" ", post.text))


def _strip_mentions(post: Post, _: "Task") -> Post:
    """One that names the target is kept, as losing it would not be harmless."""
    names = re.findall(r"\w{4,}", post.target.lower())

    def kept(mention: re.Match[str]) -> str:
        return mention[0] if any(name in mention[0].lower() for name in names) else " "

    return _without(post, _MENTION.sub(kept, post.text))


def _without(post: Post, rest: str) -> Post:
    return (
        replace(post, text=" ".join(rest.split())) if rest != post.text and rest.strip() else post
    )


_PROBES = {
    TARGET: _swap_target,
    "lower case": _lower_case,
    "no links": _strip_links,
    "no mentions": _strip_mentions,
}


def run_probes(task: "Task", posts: Sequence[Post], predict: Predict) -> dict[str, Probed]:
    """Asks again about each post with one thing changed, for each probe."""
    found = {}
    for name, change in _PROBES.items():
        changed = {at: new for at, post in enumerate(posts) if (new := change(post, task)) != post}
        predictions = predict(list(changed.values())) if changed else []
        found[name] = dict(
            zip(changed, zip(changed.values(), predictions, strict=True), strict=True)
        )
    return found


@dataclass(frozen=True)
class ProbeResult:
    """How many answers one probe moved, and the score under it."""

    rows: int  # that it changed, less any with a gap either time
    moved: int
    macro_f1: float  # of all rows, by their own labels, with those rows' new answers

    @classmethod
    def of(cls, task: "Task", usual: Sequence[Prediction], probed: Probed) -> Self:
        again = {
            at: found
            for at, (_, found) in probed.items()
            if found.status not in GAPS and usual[at].status not in GAPS
        }
        moved = sum(found.stance != usual[at].stance for at, found in again.items())
        gold = (row.label for row in task.splits.test)
        answers = (again.get(at, found).stance for at, found in enumerate(usual))
        counts = count_outcomes(zip(gold, answers, strict=False))
        return cls(len(again), moved, task.scorer.score("macro_f1", counts))

    def __str__(self) -> str:
        return f"{self.moved / self.rows:.1%} of {self.rows:,}" if self.rows else "no rows"
