"""Where a user's table keeps its posts."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import FOR_AGAINST, SUPPORTS_DENIES, AnswerWords
from lm_eval_stance.tables.cells import Cells, as_text, find_column
from lm_eval_stance.tables.non_posts import (
    NOT_A_POST,
    extra_header_rows,
    is_placeholder,
    what_is_missing,
)

TEXT_NAMES = ("text", "tweet", "post", "body", "statement", "sentence", "content")
# The answer words on offer, and what a prompt calls the target with each.
WORDS: dict[str, tuple[AnswerWords, str]] = {
    "for/against": (FOR_AGAINST, "entity"),
    "supports/denies": (SUPPORTS_DENIES, "claim"),
}


class TableRow(NamedTuple):
    number: int  # from 1, not counting the header
    cells: Cells
    post: Post
    missing: str | None  # why it has no stance to find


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

        def read(row: Cells) -> Post:
            parent = cell(row, context)
            if parent and is_placeholder(parent):
                parent = ""
            return Post(cell(row, text), cell(row, target, self.target), parent)

        return read

    def rows(
        self, columns: Sequence[Any], cells: Iterable[Cells], where: object
    ) -> Iterator[TableRow]:
        read_post, rest = self.reader(columns, where), iter(cells)
        top = list(islice(rest, 2))
        headers = extra_header_rows(columns, top)
        for number, row in enumerate(chain(top, rest), 1):
            post = read_post(row)
            missing = NOT_A_POST if number <= headers else what_is_missing(post)
            yield TableRow(number, row, post, missing)


def answer_words(name: str) -> tuple[AnswerWords, str]:
    key = "/".join(name.lower().replace(",", " ").replace("/", " ").split())
    if key not in WORDS:
        raise StanceError(f"The answer words must be {' or '.join(WORDS)}, not {name!r}.")
    return WORDS[key]
