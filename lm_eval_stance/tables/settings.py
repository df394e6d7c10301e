"""All that a user can say about a table of posts, and the rows that it then gives."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import PARENT, Post
from lm_eval_stance.tables.cells import Cells, as_text, name_key
from lm_eval_stance.tables.posts import non_posts
from lm_eval_stance.tables.posts.post_fields import PostField
from lm_eval_stance.tables.posts.threads import MOST_ANCESTORS, Replies, Threads
from lm_eval_stance.tables.table import Columns


class TableRow(NamedTuple):
    """A table's row, and the post that it holds."""

    number: int  # from 1, not counting the header, and counting each target
    cells: Cells
    post: Post
    missing: str | None  # why it has no stance to find
    derived: tuple[str, ...] = ()  # the post's parts that are not simply a cell


@dataclass(frozen=True)
class TableSettings:
    """How to read a table of posts.

    Each but `replies` is an option, a keyword in Python and, after `stance_`, a --metadata key.
    """

    text_column: str | None = None
    target: str | Sequence[str] | None = None
    target_column: str | None = None
    context_column: str | None = None
    label_column: str | None = None
    label_map: str | Mapping[str, object] | None = None
    words: str | None = None
    target_field: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    replies: Replies | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name != "replies"]

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: values.get(name) for name in cls.names()})

    @property
    def layout(self) -> dict[str, Any]:
        """Where the posts are."""
        names = ("text_column", "target", "target_column", "context_column")
        return {name: getattr(self, name) for name in names} | (
            asdict(self.replies) if self.replies else {}
        )

    @property
    def targets(self) -> list[str]:
        """The targets that every post is judged toward."""
        given = [self.target] if isinstance(self.target, str) else self.target or ()
        return list({name_key(each): each for each in given if each.strip()}.values())

    def rows(self, table: Columns) -> Iterator[TableRow]:
        """The settings are checked at once, and the rows are read as they are asked for.

        A row comes once for each target.
        """
        if bool(self.targets) == bool(self.target_column):
            raise StanceError("Give either --target, for all rows, or --target-column.")
        named = {"text": self.text_column, "target": self.target_column}
        named["context"] = self.context_column
        parts = {
            part: PostField(table.columns, name, table.name, part)
            for part, name in named.items()
            if name
        }
        for field in parts.values():
            field.check(table.rows)
        context_of = None
        if self.replies:
            if self.replies not in table.threads:
                table.threads[self.replies] = Threads(table, self.replies, parts["text"].text)
            most = 1 if self.targets == [PARENT] else MOST_ANCESTORS
            context_of = partial(table.threads[self.replies].context, most=most)
        return _read(table, parts, list(map(composed, self.targets)), context_of)


def _read(
    table: Columns,
    parts: Mapping[str, PostField],
    targets: Sequence[str],
    context_of: Callable[[Cells], str] | None,
) -> Iterator[TableRow]:
    rest, number = table.rows(), 0
    top = list(islice(rest, 2))
    headers = non_posts.extra_header_rows(table.columns, top)
    for place, cells in enumerate(chain(top, rest), 1):
        texts, is_post = {"context": ""}, place > headers
        derived = ("target",) if len(targets) > 1 else tuple[str, ...]()
        for part, reader in parts.items():
            stored = cells[reader.field.at]
            text = reader.text(cells)
            if text is None:
                text, is_post = "", is_post and part != "text"
            if text is not stored and (reader.field.steps or text != as_text(stored)):
                derived += (part,)
            texts[part] = composed(text)
        if context_of:
            texts["context"], derived = composed(context_of(cells)), (*derived, "context")
        if texts["context"] and non_posts.is_placeholder(texts["context"]):
            texts["context"] = ""
        for target in targets or [texts["target"]]:
            post, number = Post(texts["text"], target, texts["context"]), number + 1
            missing = non_posts.what_is_missing(post) if is_post else non_posts.NOT_A_POST
            yield TableRow(number, cells, post, missing, derived)


def composed(text: str) -> str:
    """The text with each accent joined to its letter. Apart, they would be other tokens."""
    return unicodedata.normalize("NFC", text)
