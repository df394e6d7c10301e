"""A table's posts as arrays, from one pass that keeps no text but a sheet's."""

from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Booleans, Floats, Integers, one_hot
from lm_eval_stance.labelling.labelled_file import LabelledFile
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, copy_hash, first_copies
from lm_eval_stance.tables.cells import Cells, as_number, as_text, as_value
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.posts.fields import find_field
from lm_eval_stance.tables.side_file import SideRecord
from lm_eval_stance.tables.table import Columns

Texts = NDArray[np.object_]

_MOST_SHARED = 2**16  # of a field's values, each of which is then held in memory once
_LABEL_OF = {LETTERS[None]: NO_LABEL} | {LETTERS[each]: at for at, each in enumerate(STANCES)}


@dataclass(frozen=True)
class ModelLabels:
    """What one model said of each post."""

    name: str
    classes: Sequence[str]
    labels: Integers  # places among the classes
    probabilities: Floats | None  # of each stance
    is_seen: Booleans  # by the model, before it labelled the post
    record: SideRecord | None = None  # if we made the labels
    edited_rows: int = 0

    def only(self, at: Integers) -> Self:
        given = None if self.probabilities is None else self.probabilities[at]
        return replace(self, labels=self.labels[at], probabilities=given, is_seen=self.is_seen[at])

    def among(self, classes: Sequence[str]) -> Self:
        """The same labels, as places among these classes."""
        return replace(self, classes=classes, labels=renumbered(self.labels, self.classes, classes))

    @property
    def said(self) -> list[Floats]:
        """Its labels and any probabilities, each with a column for each class."""
        labels = one_hot(self.labels, len(self.classes))
        if self.probabilities is None:
            return [labels]
        # A row that has none, or whose figures a spreadsheet has spoilt, goes by its label.
        given = self.probabilities
        is_sound = (np.abs(given.sum(1) - 1) < 0.05) & (given >= 0).all(1)
        by_class = np.nan_to_num(given) @ np.equal.outer(STANCES, self.classes)
        return [labels, np.where(is_sound[:, None], by_class, labels)]


def renumbered(labels: Integers, classes: Sequence[str], others: Sequence[str]) -> Integers:
    """Places among some classes, as places among others."""
    places = [others.index(name) if name in others else NO_LABEL for name in classes]
    return np.array([*places, NO_LABEL])[labels]


@dataclass(frozen=True)
class Posts:
    """A table's posts in the order of their numbers, less rows that are not posts."""

    numbers: Integers
    copies: Integers  # the number of the first row with the same post, target and context
    fields: dict[str, Texts]
    models: list[ModelLabels]
    kept: dict[int, Post]  # by number

    def __len__(self) -> int:
        return len(self.numbers)

    def only(self, at: Integers) -> "Posts":
        fields = {name: values[at] for name, values in self.fields.items()}
        models = [each.only(at) for each in self.models]
        return Posts(self.numbers[at], self.copies[at], fields, models, self.kept)


class _Gatherer:
    """Collects some fields of a table's rows, and the probabilities beside some labels."""

    def __init__(self, table: Columns, fields: Iterable[str], labels: Iterable[str]) -> None:
        self._name = table.name
        self._fields = {name: find_field(table.columns, name, table.name) for name in fields}
        self._values: dict[str, list[str]] = {name: [] for name in self._fields}
        self._readers = [
            (self._fields[name], lru_cache(_MOST_SHARED)(str), self._values[name].append)
            for name in self._fields
        ]
        named = {own: [f"{own}_p_{each}" for each in STANCES] for own in labels}
        named = {own: names for own, names in named.items() if all(map(table.has, names))}
        self._places = [table.column(name) for names in named.values() for name in names]
        self._labels, self._numbers = list(named), array("d")

    def add(self, cells: Cells) -> None:
        for field, shared, keep in self._readers:
            keep(shared(as_value(field(cells))))
        self._numbers.extend([as_number(cells[at]) for at in self._places])

    def fields(self) -> dict[str, Texts]:
        for name, field in self._fields.items():
            if field.steps and not any(self._values[name]):
                raise StanceError(f"No post of {self._name} has {name!r}.")
        self._readers.clear()
        return {name: np.array(self._values.pop(name), object) for name in self._fields}

    def probabilities(self, labels: str) -> Floats | None:
        if labels not in self._labels:
            return None
        found = np.frombuffer(self._numbers).reshape(-1, len(self._labels), len(STANCES))
        return found[:, self._labels.index(labels)]


def read_posts(
    table: Columns,
    labelled: LabelledFile | None,
    fields: Sequence[str] = (),
    keep: Collection[int] = (),
    predicted: Sequence[str] = (),
) -> tuple[Posts, dict[str, Floats | None]]:
    """A table's posts, and the probabilities beside each column of `predicted` that has them.

    If we labelled the table, the posts have that model's labels, and the texts of `keep`.
    """
    ours = [labelled.stance_column] if labelled else []
    gathered = _Gatherer(table, fields, [*ours, *predicted])
    if labelled:
        posts = _read_labelled(labelled, gathered, keep)
    else:
        for cells in table.rows():
            gathered.add(cells)
        numbers = np.arange(1, table.row_count + 1)
        posts = Posts(numbers, numbers, gathered.fields(), [], {})
    if not len(posts):
        raise StanceError(f"{table.name} has no row with a post and a target.")
    given = {name: gathered.probabilities(name) for name in predicted}
    if (np.diff(posts.numbers) > 0).all():
        return posts, given
    order = np.argsort(posts.numbers)
    return posts.only(order), {k: None if v is None else v[order] for k, v in given.items()}


def _read_labelled(labelled: LabelledFile, gathered: _Gatherer, keep: Collection[int]) -> Posts:
    numbers, labels, hashes, seen = array("q"), array("q"), array("q"), array("b")
    stance_at, kept, edited = labelled.table.column(labelled.stance_column), {}, 0
    letter_of = cache(lambda cell: LETTERS[LabelReader().read(cell)])
    has_seen = bool(labelled.seen.hashes or labelled.seen.version_1_hashes)
    for cells, number, letter in labelled.rows():
        if letter == NO_POST:
            continue
        gathered.add(cells)
        numbers.append(number)
        labels.append(_LABEL_OF[letter])
        edited += letter_of(as_text(cells[stance_at])) != letter
        if has_seen or not labelled.copies or number in keep:
            post = labelled.post_of(cells)
            if not labelled.copies:
                hashes.append(copy_hash(post))
            seen.append(post.text in labelled.seen)
            if number in keep:
                kept[number] = post
    found = np.array(numbers, np.int64)
    copies = recorded_copies(labelled, found)
    model = ModelLabels(
        labelled.name,
        STANCES,
        np.array(labels, np.int64),
        gathered.probabilities(labelled.stance_column),
        np.array(seen, bool) if has_seen else np.zeros(len(found), bool),
        labelled.record,
        edited,
    )
    copies = first_copies(found, np.array(hashes)) if copies is None else copies
    return Posts(found, copies, gathered.fields(), [model], kept)


def recorded_copies(labelled: LabelledFile, numbers: Integers) -> Integers | None:
    """The first row with each of these rows' posts, if the side file says."""
    if not labelled.copies:
        return None
    back = np.append(np.frombuffer(labelled.copies, "<u4"), 0)  # a later number has left the file
    return np.asarray(numbers - back[(numbers - 1).clip(0, len(back) - 1)])
