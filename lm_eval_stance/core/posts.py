"""A post, and a post with its gold stance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.stances import Stance

PARENT = "the post that it replies to"  # as a target
_BEFORE_REPLY = " | reply: "


@dataclass(frozen=True, slots=True)
class Post:
    """All that a predictor may know of a row. It has no label, so none can leak."""

    text: str
    target: str
    context: str = ""
    row_id: str = field(default="", compare=False, repr=False)  # by which a file's answer is found


@dataclass(frozen=True, slots=True)
class Row:
    """A dataset's post, with the stance that it was labelled."""

    id: str
    text: str
    target: str
    context: str
    label: Stance
    language: str = ""  # in a dataset that has several
    probabilities: tuple[float, ...] | None = None  # of each stance, where a model gave the label

    @property
    def doc(self) -> dict[str, str]:
        """The row as lm-eval and `load_dataset` hold it."""
        cells = {"id": self.id, "text": self.text, "target": self.target, "context": self.context}
        cells["label"] = self.label
        return cells | {"language": self.language} if self.language else cells

    @property
    def post(self) -> Post:
        return Post(self.text, self.target, self.context, self.id)


def join_thread(posts: Iterable[str]) -> str:
    """A context that holds a thread, from its root down to the parent."""
    return _BEFORE_REPLY.join(post for post in posts if post.strip())


def split_thread(context: str) -> list[str]:
    """The posts of a context, from the root down to the parent."""
    return context.split(_BEFORE_REPLY) if context else []


def rows_hash(rows: Iterable[Row]) -> str:
    """A hash of rows and their labels, in this order."""
    return content_hash(
        [(r.id, r.text, r.target, r.context, r.label, *(r.probabilities or ())) for r in rows]
    )


class Texts(NamedTuple):
    """What an encoder is given to read: texts, or pairs of them."""

    firsts: Sequence[str]
    seconds: Sequence[str] | None
    cut: str = "only_first"  # which text of a pair is shortened if they do not fit
    of_posts: Sequence[int] = ()  # how many pairs each post has, which share their first text
