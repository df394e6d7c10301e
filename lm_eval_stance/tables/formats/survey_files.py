"""Stata's .dta and SPSS's .sav. A coded value is read as its label, unless it is on a scale."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import pyreadstat

from lm_eval_stance.tables.cells import Cells, Grid, listed

_CELLS_AT_ONCE = 2_000_000
# pyreadstat knows only some spellings of these formats, and gives the rest as numbers.
_MOMENTS = re.compile(r"%-?t[cC]|DATETIME|YMDHMS")
_DAYS = re.compile(r"%-?t?d|[AEJS]?DATE\d|MOYR|QYR|WKYR")
_NO_ANSWER = re.compile(r"(?i)know|refus|missing|answer|applic|unsure|not sure|\b(n/?a|dk)\b")


def read(path: Path, encoding: str | None) -> Grid:
    reader = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    options: dict[str, Any] = {"encoding": encoding, "output_format": "dict"}
    _, about = reader(path, metadataonly=True, user_missing=True, **options)
    names, size = about.column_names, _CELLS_AT_ONCE // len(about.column_names) + 1
    formats = set(filter(None, about.original_variable_types.values()))
    options["extra_datetime_formats"] = list(filter(_MOMENTS.match, formats))
    options["extra_date_formats"] = list(filter(_DAYS.match, formats))

    def chunks(**more: Any) -> Iterator[Mapping[str, Any]]:
        for start in count(0, size):
            chunk, _ = reader(path, row_offset=start, row_limit=size, **options, **more)
            yield chunk
            if len(chunk[names[0]]) < size:
                return

    labels, blanked = about.variable_value_labels, set()
    used: dict[str, set[Any]] = {name: set() for name in labels}
    for plain, coded in zip(chunks(), chunks(user_missing=True), strict=True):
        for name in names:
            if list(map(_is_missing, plain[name])) != list(map(_is_missing, coded[name])):
                blanked.add(name)
            if name in used:
                used[name].update(each for each in plain[name] if not _is_missing(each))
    if blanked:
        print(
            f"{path} declares some codes of {listed(sorted(blanked))} as missing, so those are "
            "read as blanks. To tell them apart, join the column from this file again.",
            file=sys.stderr,
        )
    shown = [_off_the_scale(labels.get(name, {}), used.get(name, ())) for name in names]

    def rows() -> Iterator[Cells]:
        for chunk in chunks():
            for row in zip(*(chunk[name] for name in names), strict=True):
                yield list(map(_value, row, shown))

    return Grid(names, lambda: enumerate(rows(), 1), typed_by_hand=False)


def _off_the_scale(labels: Mapping[Any, str], used: Collection[Any]) -> Mapping[Any, str]:
    """The labels, less those of a scale: bare points, with a labelled one a step past each end."""
    words = {code: text for code, text in labels.items() if not text.strip().isdecimal()}
    bare = sorted(code for code in used if code not in words and isinstance(code, int | float))
    if not bare:
        return labels
    step = min((high - low for low, high in pairwise(bare)), default=1)
    points = {
        c for c, text in words.items() if isinstance(c, int | float) and not _NO_ANSWER.search(text)
    }
    low = max((code for code in points if 0 < bare[0] - code <= step), default=None)
    high = min((code for code in points if 0 < code - bare[-1] <= step), default=None)
    if low is None or high is None or (len(bare) == 1 and len(points) > 2):
        return labels
    return {
        code: text for code, text in words.items() if code not in points or not low <= code <= high
    }


def _is_missing(cell: Any) -> bool:
    return cell is None or cell != cell


def _value(cell: Any, labels: Mapping[Any, str]) -> Any:
    if _is_missing(cell):
        return None
    is_whole = isinstance(cell, float) and cell.is_integer()  # SPSS has no other kind of number
    return labels.get(cell, int(cell) if is_whole else cell)
