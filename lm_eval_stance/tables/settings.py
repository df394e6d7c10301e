"""All that a user can say about a table of posts, and the rows that it then gives."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.tables import non_posts
from lm_eval_stance.tables.cells import Cells, as_text, find_column

TEXT_NAMES = ("text", "tweet", "post", "body", "statement", "sentence", "content")


class TableRow(NamedTuple):
    number: int  # from 1, not counting the header
    cells: Cells
    post: Post
    missing: str | None  # why it has no stance to find


@dataclass(frozen=True)
class TableSettings:
    """Each is an option, a keyword in Python and, after `stance_`, a --metadata key."""

    text_column: str | None = None
    target: str | None = None
    target_column: str | None = None
    context_column: str | None = None
    label_column: str | None = None
    label_map: str | Mapping[str, object] | None = None
    words: str | None = None
    target_field: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: values.get(name) for name in cls.names()})

    @property
    def layout(self) -> dict[str, str | None]:
        """Where the posts are."""
        names = ("text_column", "target", "target_column", "context_column")
        return {name: getattr(self, name) for name in names}

    def rows(
        self, columns: Sequence[Any], cells: Iterable[Cells], where: object
    ) -> Iterator[TableRow]:
        """The settings are checked at once, and the rows are read as they are asked for."""
        if bool(self.target and self.target.strip()) == bool(self.target_column):
            raise StanceError("Give either --target, for all rows, or --target-column.")
        text_at, target_at, context_at = (
            None if name is None else find_column(columns, name, where)
            for name in (self.text_column, self.target_column, self.context_column)
        )

        def cell(row: Cells, at: int | None, otherwise: str | None = None) -> str:
            # An accent typed as a separate mark would be other tokens, and perhaps another label.
            return unicodedata.normalize("NFC", as_text(otherwise if at is None else row[at]))

        def read(rest: Iterator[Cells]) -> Iterator[TableRow]:
            top = list(islice(rest, 2))
            headers = non_posts.extra_header_rows(columns, top)
            for number, row in enumerate(chain(top, rest), 1):
                parent = cell(row, context_at)
                if parent and non_posts.is_placeholder(parent):
                    parent = ""
                post = Post(cell(row, text_at), cell(row, target_at, self.target), parent)
                missing = non_posts.what_is_missing(post)
                yield TableRow(
                    number, row, post, non_posts.NOT_A_POST if number <= headers else missing
                )

        return read(iter(cells))
