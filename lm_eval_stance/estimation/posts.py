"""A labelled file's posts as arrays, from one pass that keeps no text but a sheet's."""

import math
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST
from lm_eval_stance.tables.cells import as_text
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.posts.fields import find_field

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Texts = NDArray[np.object_]

NO_LABEL = len(STANCES)  # beside the stances' places
_LABEL_OF = {LETTERS[stance]: place for place, stance in enumerate((*STANCES, None))}


@dataclass(frozen=True)
class Posts:
    """A file's posts as arrays, in the order in which they were labelled, less rows that are not
    posts."""

    numbers: Integers
    labels: Integers
    probabilities: Floats | None  # a row for each post
    is_seen: NDArray[np.bool_]  # by the model, before it labelled the post
    hashes: Integers  # equal for rows with the same post, target and context
    fields: dict[str, Texts]
    kept: dict[int, Post]  # by number
    edited_rows: int

    def __len__(self) -> int:
        return len(self.numbers)


def read_posts(
    labelled: LabelledFile, fields: Sequence[str] = (), keep: Collection[int] = ()
) -> Posts:
    table, stance = labelled.table, labelled.stance_column
    readers = {name: find_field(table.columns, name, table.name) for name in fields}
    values: dict[str, list[str]] = {name: [] for name in readers}
    names = [f"{stance}_p_{each}" for each in STANCES]
    probabilities_at = list(map(table.column, names)) if all(map(table.has, names)) else []
    numbers, labels, seen, probabilities = array("q"), array("q"), array("b"), array("d")
    hashes = array("q")
    stance_at, read_label = table.column(stance), lru_cache(64)(LabelReader().read)
    kept, edited = {}, 0
    for row, number, letter in labelled.rows():
        if letter == NO_POST:
            continue
        cells = row.cells
        numbers.append(number)
        labels.append(_LABEL_OF[letter])
        seen.append(row.post.text in labelled.seen)
        hashes.append(hash(row.post))
        probabilities.extend([_number(cells[at]) for at in probabilities_at])
        edited += LETTERS[read_label(as_text(cells[stance_at]))] != letter
        for name, reader in readers.items():
            values[name].append(_text(reader(cells)))
        if number in keep:
            kept[number] = row.post
    if not numbers:
        raise StanceError(f"{labelled.name} has no row with a post and a target.")
    for name, reader in readers.items():
        if reader.steps and not any(values[name]):
            raise StanceError(f"No post of {labelled.name} has {name!r}.")
    order = np.argsort(numbers)
    found = np.array(labels)[order]
    given = np.array(probabilities).reshape(-1, len(STANCES))[order] if probabilities else None
    return Posts(
        np.array(numbers)[order],
        found,
        None if given is None else _completed(given, found),
        np.array(seen, bool)[order],
        np.array(hashes)[order],
        {name: np.array(own, object)[order] for name, own in values.items()},
        kept,
        edited,
    )


def one_hot(labels: Integers) -> Floats:
    """A row with no label has no stance."""
    return np.eye(NO_LABEL + 1, NO_LABEL)[labels]


def _completed(probabilities: Floats, labels: Integers) -> Floats:
    """A row that has none, or whose figures a spreadsheet has spoilt, goes by its label."""
    is_sound = (np.abs(probabilities.sum(1) - 1) < 0.05) & (probabilities >= 0).all(1)
    return np.where(is_sound[:, None], probabilities, one_hot(labels))


def _number(cell: Any) -> float:
    try:
        return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        return math.nan


def _text(cell: Any) -> str:
    # As pandas holds a whole number beside a gap. Past 2^53 it has been rounded, which should show.
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return str(int(cell)) if is_whole else as_text(cell).strip()
