"""Data frames: read from a file, and read as a table."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.tables.cells import ABSENT, MISSING_MARKS, TEXT_NAMES, Cells, name_key
from lm_eval_stance.tables.numbers import as_numbers
from lm_eval_stance.tables.side_file import read_side_file
from lm_eval_stance.tables.table import Columns, Table

RECORD = "stance"  # the key in `attrs` of what a side file holds
_ROWS_AT_ONCE = 10_000
_PLAIN_NUMBER = re.compile(r"\s*-?(?!0\d|\d{16})\d[\d.,]*(?:[eE](?:-\d+|\+0\d))?\s*")


def read_table(
    path: str | Path,
    text_column: str | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A file as the `stance` command reads it.

    A CSV's column of plain numbers becomes numbers. Posts, long ids and codes with a leading zero
    stay text. `text_column` finds the header, and is needed only if its name is unusual.
    """
    path = Path(path).expanduser()
    side = read_side_file(path)
    name = text_column or (side and side.settings.text_column)
    table = Table(path, [name] if name else TEXT_NAMES, sheet=sheet, encoding=encoding)
    rows = [[None if cell is ABSENT else cell for cell in row] for row in table.rows()]
    frame = pd.DataFrame(rows, columns=table.columns, dtype=object)
    for labels in filter(table.is_model_column, table.columns):
        for ending in ("_row", "_agreement", "_p_agree", "_p_disagree", "_p_neutral"):
            if labels + ending in table.columns:
                numbers = frame[labels + ending].replace(",", ".", regex=True)
                frame[labels + ending] = pd.to_numeric(numbers, errors="coerce")
    layout = side.layout.values() if side else ()
    texts = set(map(name_key, [name, *TEXT_NAMES, "target", "context", *layout]))
    typed = [
        _typed(column, as_text=table.kind != "csv" or name_key(title) in texts)
        for title, column in frame.items()
    ]
    frame = pd.concat(typed, axis=1)
    if side:
        frame.attrs[RECORD] = side.stored()
    return frame


def _typed(column: pd.Series, *, as_text: bool) -> pd.Series:
    if pd.api.types.infer_dtype(column) != "string":
        return column.convert_dtypes()  # plain numbers would round long ids that have a gap
    cells = [] if as_text else [cell.strip() if _is_present(cell) else None for cell in column]
    present = list(filter(None, cells))
    if not present or not all(map(_PLAIN_NUMBER.fullmatch, present)):
        return column
    if all(map(str.isdecimal, present)):
        return pd.Series([int(cell) if cell else np.nan for cell in cells], name=column.name)
    with suppress(StanceError):  # 1,234 may be read two ways
        numbers = as_numbers(pd.Series(cells, name=column.name, dtype=str), "")
        if numbers.count() == len(present):
            return numbers
    return column


def _is_present(cell: str | None) -> bool:
    return bool(cell and cell.strip() and cell.strip().casefold() not in MISSING_MARKS)


class FrameTable(Columns):
    """A data frame, read as a file's table is."""

    def __init__(self, frame: pd.DataFrame, name: str = "the frame") -> None:
        self._frame, self.name = frame, name
        self.columns, self.row_count = list(frame.columns), len(frame)

    @cached_property
    def kinds(self) -> list[set[type]]:  # type: ignore[override]
        columns = zip(*self.rows(), strict=True)
        return [{type(cell) for cell in column if cell is not None} for column in columns]

    @cached_property
    def longest_cell(self) -> int:  # type: ignore[override]
        return max((len(c) for row in self.rows() for c in row if isinstance(c, str)), default=0)

    def sha256(self) -> str:
        digest = hashlib.sha256(repr(self.columns).encode())
        for row in self.rows():
            digest.update(ascii(row).encode())
        return digest.hexdigest()

    def rows(self) -> Iterator[Cells]:
        for start in range(0, self.row_count, _ROWS_AT_ONCE):
            yield from cells_of(self._frame.iloc[start : start + _ROWS_AT_ONCE])


def cells_of(frame: pd.DataFrame) -> list[Cells]:
    """A frame's rows as plain values, with None for whatever is missing."""
    return list(frame.astype(object).where(frame.notna(), None).to_numpy().tolist())
