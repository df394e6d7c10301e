"""Where a user's table keeps its posts, and which of its rows can be judged at all."""

import html
import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_stance.data.records import Post
from lm_eval_stance.data.tables.cells import Cells, as_text, find_column
from lm_eval_stance.data.tables.table import side_file
from lm_eval_stance.errors import StanceError, one_line
from lm_eval_stance.labels import FOR_AGAINST, SUPPORTS_DENIES, AnswerWords

SIDE_FORMAT_VERSION = 1
EMPTY_POST, NO_TARGET = "empty post", "no target"
# The answer words on offer, and what a prompt calls the target with each.
WORDS: dict[str, tuple[AnswerWords, str]] = {
    "for/against": (FOR_AGAINST, "entity"),
    "supports/denies": (SUPPORTS_DENIES, "claim"),
}


@dataclass(frozen=True)
class Layout:
    text_column: str
    target: str | None = None
    target_column: str | None = None
    context_column: str | None = None

    def reader(self, columns: Sequence[Any], where: object) -> Callable[[Cells], Post]:
        if bool(self.target and self.target.strip()) == bool(self.target_column):
            raise StanceError("Give either a target for all rows or a target column.")
        text, target, context = (
            None if name is None else find_column(columns, name, where)
            for name in (self.text_column, self.target_column, self.context_column)
        )

        def cell(row: Cells, at: int | None, otherwise: str | None = None) -> str:
            # An accent typed as a separate mark would be other tokens, and perhaps another label.
            return unicodedata.normalize("NFC", as_text(otherwise if at is None else row[at]))

        return lambda row: Post(cell(row, text), cell(row, target, self.target), cell(row, context))


def what_is_missing(post: Post) -> str | None:
    """Why a row has no stance for a model or a person to find, if it has none."""
    return EMPTY_POST if _is_empty(post.text) else NO_TARGET if _is_empty(post.target) else None


def _is_empty(text: str) -> bool:
    shown = html.unescape(text) if len(text) < 100 else text
    return all(each.isspace() or unicodedata.category(each) in ("Cc", "Cf") for each in shown)


def answer_words(name: str) -> tuple[AnswerWords, str]:
    key = "/".join(name.lower().replace(",", " ").replace("/", " ").split())
    if key not in WORDS:
        raise StanceError(f"The answer words must be {' or '.join(WORDS)}, not {name!r}.")
    return WORDS[key]


def read_side_file(path: Path) -> dict[str, Any] | None:
    """How `stance label` made a file, or None if nothing says that it did."""
    side = side_file(path)
    try:
        record = json.loads(side.read_bytes())
        if record["format_version"] != SIDE_FORMAT_VERSION:
            raise StanceError(f"A later release wrote {side}. Upgrade lm_eval_stance.")
        Layout(**record["layout"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StanceError(f"Cannot read {side}: {one_line(error)}") from error
    return dict(record)
