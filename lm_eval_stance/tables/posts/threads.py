"""Finds what each post replies to in the same table, from its id and its parent's."""

import re
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol
from weakref import finalize

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.posts import join_thread
from lm_eval_stance.tables.cells import ROUNDED_ID, Cells, as_value
from lm_eval_stance.tables.posts import non_posts
from lm_eval_stance.tables.posts.fields import find_field

MOST_ANCESTORS, MOST_CHARACTERS = 4, 2000
# Reddit counts comments (t1) and submissions (t3) apart, so one id can name one of each.
_REDDIT = re.compile(r"(t[13])_(\w+)")


@dataclass(frozen=True)
class Replies:
    """How a table's posts answer one another."""

    id_column: str
    parent_column: str


class _Table(Protocol):
    name: str

    @property
    def columns(self) -> list[str]: ...

    def rows(self) -> Iterable[Cells]: ...


class Threads:
    """A table's posts by their ids. They are kept in a temporary file, and not in memory."""

    def __init__(
        self, table: _Table, replies: Replies, text_of: Callable[[Cells], str | None]
    ) -> None:
        self._name, self._replies = table.name, replies
        self._id, self._parent = (
            find_field(table.columns, name, table.name)
            for name in (replies.id_column, replies.parent_column)
        )
        self._database = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._database.close)
        with explained(f"Cannot index the threads of {table.name}"):
            self._index(table.rows(), text_of)

    def context(self, cells: Cells, most: int = MOST_ANCESTORS) -> str:
        """The nearest posts above this row's. It ends at one that is missing or was deleted."""
        own, parent = self._ids(cells)
        met, texts, room = {own}, list[str](), MOST_CHARACTERS
        while len(texts) < most and (found := self._find(parent)):
            own, parent, text = found
            if own in met or not text or (texts and len(text) > room):
                break
            met.add(own)
            texts.append(text)
            room -= len(text)
        return join_thread(reversed(texts))

    def _index(self, rows: Iterable[Cells], text_of: Callable[[Cells], str | None]) -> None:
        def stored(cells: Cells) -> tuple[str, str, str]:
            text = text_of(cells) or ""
            is_gone = non_posts.is_empty(text) or non_posts.is_placeholder(text)
            return *self._ids(cells), "" if is_gone else text[:MOST_CHARACTERS]

        run = self._database.execute
        run("CREATE TABLE posts (id TEXT, parent TEXT, text TEXT)")
        self._database.executemany("INSERT INTO posts VALUES (?, ?, ?)", map(stored, rows))
        run("CREATE INDEX by_id ON posts (id)")
        twice = "SELECT id FROM posts WHERE id != '' GROUP BY id HAVING min(parent) != max(parent)"
        if found := run(twice).fetchone():
            raise StanceError(
                f"In {self._name}, {self._replies.id_column} {found[0][3:][:40]!r} names several "
                "posts. Give --id-column a column that is different for each post."
            )
        if not any(self._find(parent) for (parent,) in run("SELECT parent FROM posts")):
            raise StanceError(
                f"No {self._replies.parent_column} of {self._name} is the "
                f"{self._replies.id_column} of another row. The parents must be in the same file."
            )

    def _ids(self, cells: Cells) -> tuple[str, str]:
        """The row's id and its parent's. Its own has Reddit's prefix, wherever it comes from."""
        own, parent = (as_value(field(cells)) for field in (self._id, self._parent))
        for name, value in ((self._replies.id_column, own), (self._replies.parent_column, parent)):
            if "+" in value and ROUNDED_ID.fullmatch(value):
                raise StanceError(
                    f"{name} has {value!r}, a long id that has been rounded. Take that column from "
                    "the original file again, as text."
                )
        if parent == own or non_posts.is_placeholder(parent):
            parent = ""
        if own and not _REDDIT.fullmatch(own):
            own = f"t1_{own}" if parent else f"t3_{own}"
        return own, parent

    def _find(self, name: str) -> tuple[str, str, str] | None:
        if not name:
            return None
        names = (name, name) if _REDDIT.fullmatch(name) else (f"t1_{name}", f"t3_{name}")
        query = "SELECT * FROM posts WHERE id IN (?, ?) ORDER BY text = '', rowid LIMIT 1"
        found: tuple[str, str, str] | None = self._database.execute(query, names).fetchone()
        return found
