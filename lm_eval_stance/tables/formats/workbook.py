"""xlsx."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import openpyxl
import xlsxwriter
from openpyxl.utils.escape import unescape

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.tables.cells import (
    TOP_ROWS,
    Cells,
    Grid,
    as_text,
    header_place,
    listed,
    name_key,
)

_EXACT_DIGITS = 15
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


def read(path: Path, names: Sequence[str], sheet: str | None) -> Grid:
    with closing(_open(path, values=True)) as book:
        shown = {each.title: each.sheet_state == "visible" for each in book.worksheets}
        titles = [t for t in shown if (name_key(t) == name_key(sheet) if sheet else shown[t])]
        if not titles:
            raise StanceError(f"{path} has no sheet {sheet!r}. It has {listed(list(shown))}.")
        tops = {
            title: [list(map(_value, row)) for row in islice(_rows(book, title), TOP_ROWS)]
            for title in titles
        }
    found = {title: header_place(top, names) for title, top in tops.items()}
    if len(named := [title for title in titles if found[title][0]]) > 1:
        raise StanceError(f"The sheets {listed(named)} of {path} all fit. Name the sheet to read.")
    title = max(titles, key=lambda each: found[each][:2])
    if not tops[title]:
        raise StanceError(f"{path} is empty.")
    place = found[title][2]

    def rows() -> Iterator[tuple[int, Cells]]:
        with closing(_open(path, values=True)) as book, closing(_open(path, values=False)) as typed:
            both = zip(_rows(book, title), _rows(typed, title), strict=True)
            for number, (row, as_typed) in islice(enumerate(both, 1), place + 1, None):
                yield number, list(map(_value, row, as_typed))

    return Grid([as_text(cell) for cell in tops[title][place]], rows)


def _open(path: Path, *, values: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        return openpyxl.load_workbook(path, read_only=True, data_only=values)


def _rows(book: Any, title: str) -> Iterator[Any]:
    book[title].reset_dimensions()  # some writers state them wrongly, which would hide rows
    yield from book[title].iter_rows()


def _value(cell: Any, as_typed: Any = None) -> Any:
    value = cell.value
    # pandas stores a post that starts with "=" as a formula, and Excel makes an error of one.
    is_formula = as_typed is not None and as_typed.data_type == "f"
    if is_formula and cell.data_type in ("e", "n") and (cell.data_type == "e" or value is None):
        return as_typed.value if isinstance(as_typed.value, str) else value
    if isinstance(value, str):
        return unescape(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):  # shown with leading zeros
        return str(value).zfill(len(cell.number_format))
    return value


def write(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Cells],
    choices: Mapping[str, Sequence[str]],
    more_sheets: Mapping[str, Sequence[Cells]],
) -> None:
    """Writes rows as a workbook.

    `choices` are drop-down lists, which make it a form: wide, wrapped and easy to read.
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(path, options)
        sheet, number = book.add_worksheet(), 0
        dates = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet.freeze_panes(1, 0)
        for at, name in enumerate(columns):
            if choices:
                sheet.set_column(at, at, 70 if name in ("text", "context") else 18, wrapped)
            sheet.write_string(0, at, name)
        for number, row in enumerate(rows, 1):
            for at, cell in enumerate(row):
                _write_cell(sheet, (number, at), cell, dates)
        for name, offered in choices.items():
            at = columns.index(name)
            rule = {"validate": "list", "source": list(offered), "error_type": "warning"}
            sheet.data_validation(1, at, number, at, rule)
        for title, lines in more_sheets.items():
            sheet = book.add_worksheet(title)
            if all(len(line) == 1 for line in lines):  # prose
                sheet.set_column(0, 0, 110, wrapped)
            for number, line in enumerate(lines):
                for at, cell in enumerate(line):
                    _write_cell(sheet, (number, at), cell, dates)
        try:
            book.close()  # not by `with`, which would pack every row even after Ctrl-C
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(error) from error


def _write_cell(sheet: Any, place: tuple[int, int], cell: Any, dates: Mapping[type, Any]) -> None:
    kind = next((kind for kind in dates if isinstance(cell, kind)), None)
    if isinstance(cell, bool):
        sheet.write_boolean(*place, cell)
    elif isinstance(cell, int | float) and _is_exact_in_excel(cell):
        sheet.write_number(*place, cell)
    elif kind and not getattr(cell, "tzinfo", None) and getattr(cell, "year", 1901) > 1900:
        sheet.write_datetime(*place, cell, dates[kind])
    elif text := as_text(cell):
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
            sheet.write_rich_string(*place, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(*place, text)


def _is_exact_in_excel(number: float) -> bool:
    return abs(number) < 10**_EXACT_DIGITS if isinstance(number, int) else math.isfinite(number)
