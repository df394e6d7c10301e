"""A post, and a post with its gold stance."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.stances import Stance


@dataclass(frozen=True, slots=True)
class Post:
    """All that a predictor may know of a row. It has no label, so none can leak."""

    text: str
    target: str
    context: str = ""
    row_id: str = field(default="", compare=False, repr=False)  # by which a file's answer is found


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    text: str
    target: str
    context: str
    label: Stance

    @property
    def post(self) -> Post:
        return Post(self.text, self.target, self.context, self.id)


def rows_hash(rows: Iterable[Row]) -> str:
    return content_hash([(r.id, r.text, r.target, r.context, r.label) for r in rows])
