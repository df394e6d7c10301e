"""What all table formats share: cells, column names and finding the header."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from lm_eval_stance.core.errors import StanceError

Cells = list[Any]
# A key that one JSON object lacks and others have. Unlike null, it is not written back.
ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()
TEXT_NAMES = ("text", "tweet", "post", "body", "statement", "sentence", "content")
# Not "none": that is an answer to many questions.
MISSING_MARKS = {"na", "n/a", "<na>", "nan", "nat", "null", "#n/a", "#null!", "."}
# As a spreadsheet leaves a number of over eleven digits.
ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[eE]\+(?:1[1-9]|[2-9]\d)|(?=\d{12})\d{1,7}0{6,}")
_HEADER_WITHIN_ROWS = 30
TOP_ROWS = _HEADER_WITHIN_ROWS + 10  # and some rows to see whether they fit under it


@dataclass(frozen=True)
class Grid:
    """A file's header, and a way to read the rows under it, each with its number in the file."""

    header: list[str]
    rows: Callable[[], Iterator[tuple[int, Cells]]]
    typed_by_hand: bool = True  # so it may have empty rows and columns, which are not data
    schema: Any = None  # Parquet's


def as_text(cell: Any) -> str:
    """A cell of any type as text, which is empty if it is missing."""
    if type(cell) is str and cell.isascii():  # most cells, so first for speed
        return cell
    if cell is None or cell is ABSENT or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    text = str(cell)
    # JSON can hold half of an emoji, which no encoder or tokenizer takes.
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def as_value(cell: Any) -> str:
    """A cell as an id or a group's name, which is the same in every format."""
    if type(cell) is str and cell.isascii():  # most cells, so first for speed
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer():  # as pandas holds a number beside a gap
        return str(int(cell)) if abs(cell) < 2**53 else f"{cell:.15e}"  # so rounding shows
    return as_text(cell).strip()


def as_number(cell: Any) -> float:
    """A number that we wrote, perhaps saved again with a decimal comma. NaN if it is none."""
    try:
        return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        return math.nan


def is_blank(cell: Any) -> bool:
    """Whether a cell holds nothing but spaces."""
    return cell is None or cell is ABSENT or (isinstance(cell, str) and not cell.strip())


def name_key(name: object) -> str:
    """A key that is equal for names which differ in case, or in a space for an underscore."""
    return " ".join(as_text(name).replace("_", " ").casefold().split())


def find_column(columns: Sequence[Any], name: str, where: object) -> int:
    """The place of the one column with this name, in any letter case."""
    exact = [at for at, column in enumerate(columns) if column == name]
    found = exact or [at for at, each in enumerate(columns) if name_key(each) == name_key(name)]
    if len(found) > 1:
        raise StanceError(f"{where} has {len(found)} columns named {name!r}. Rename all but one.")
    if not found:
        raise StanceError(f"{where} has no column {name!r}. Its columns: {listed(columns)}.")
    return found[0]


def listed(values: Sequence[Any], most: int = 30, width: int = 40) -> str:
    """The first few values in quotation marks, for a message."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(repr(as_text(each)[:width]) for each in values[:most]) + more


def header_place(top: Sequence[Cells], names: Sequence[str]) -> tuple[bool, int, int]:
    """Whether one of `names` heads a column, the header's width, and its place in `top`.

    Failing that it is the first of the widest rows, so that an error can list the columns.
    """
    keys = set(map(name_key, names))
    widths = [sum(not is_blank(cell) for cell in row) for row in top]
    named = [at for at, row in enumerate(top) if keys & set(map(name_key, row))]
    named = [
        at for at in named if at < _HEADER_WITHIN_ROWS and not _is_data(top, widths, at, named[0])
    ]
    if not named:
        return False, max(widths, default=0), widths.index(max(widths)) if top else 0
    # A lone cell above a wider match is a title.
    place = next((at for at in named if widths[at] > 1), named[0])
    return True, widths[place], place


def _is_data(top: Sequence[Cells], widths: Sequence[int], at: int, first_named: int) -> bool:
    """Whether a row holds a column's name by chance, as "Call, text, write" does."""
    if not any(widths[:at]) or widths[at] < 2:
        return False
    cells = [as_text(cell) for cell in top[at]]
    if max(widths[:at]) >= widths[at] and any(cell.isdecimal() for cell in cells):
        return True
    below = [len(top[later]) for later in range(at + 1, len(top)) if widths[later]]
    if first_named < at and len(top[first_named]) == 1:  # which may head a lone column
        is_sentence = any(cell.startswith(" ") for cell in cells)
        fits = 3 * below.count(len(cells)) > 2 * len(below)
        if is_sentence or (widths[at - 1] and not fits):
            return True
    return 2 * below.count(1) > len(below)
