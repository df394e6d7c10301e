"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any, TextIO

from bs4 import UnicodeDammit

from lm_eval_stance.data.tables.cells import HEADER_WITHIN_ROWS, Cells, Grid, as_text, header_place
from lm_eval_stance.errors import StanceError
from lm_eval_stance.escaping import guard_formula

MOST_CELL_CHARACTERS = 1_000_000
_NO_SEPARATOR = "\x1f"
_UNQUOTED = {"quoting": csv.QUOTE_NONE}


def text_encoding(path: Path) -> str:
    """What a byte-order mark says, else UTF-8, else the Windows-1252 that Excel saves."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 20) + file.readline(1 << 20), b"")
        telling = next(filterfalse(bytes.isascii, blocks), b" ")
    whole_units = telling + b"\0" * (len(telling) % 2)
    return str(UnicodeDammit(whole_units, user_encodings=["utf-8", "cp1252"]).original_encoding)


def open_text(path: Path, encoding: str) -> TextIO:
    file = path.open(encoding=encoding, newline="")
    if file.read(1) != "\ufeff":
        file.seek(0)
    return file


def read(path: Path, names: Sequence[str], encoding: str) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    # On a tie, the first wins: a lone column is not split at a comma in a post.
    separators = (_NO_SEPARATOR, *("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"))
    tops = {each: _top(path, encoding, each) for each in separators}
    found = {each: header_place([row for _, row in tops[each]], names) for each in separators}
    separator = max(separators, key=lambda each: found[each][:2])
    if not tops[separator]:
        raise StanceError(f"{path} is empty.")
    first_line, header = tops[separator][found[separator][2]]
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced, "strict": True}

    def rows() -> Iterator[tuple[int, Cells]]:
        with open_text(path, encoding) as file:
            reader, start = csv.reader(islice(file, first_line - 1, None), **dialect), first_line
            try:
                for row in reader:
                    yield start, row
                    start = first_line + reader.line_num
            except csv.Error as error:
                raise StanceError(
                    f"Cannot read {path} from line {start:,}: {error}. Look there for a quotation "
                    f"mark that is not doubled, or a cell over {MOST_CELL_CHARACTERS:,} characters."
                ) from None

    if separator in ("\t", _NO_SEPARATOR):
        try:
            sum(1 for _ in rows())
        except StanceError:  # these are often written with no quoting, so a quotation mark is text
            dialect |= _UNQUOTED
    return Grid(next(rows())[1], lambda: islice(rows(), 1, None))


def _top(path: Path, encoding: str, separator: str) -> list[tuple[int, Cells]]:
    """The first rows, each with the line that it starts on."""
    rows, start = [], 1
    with open_text(path, encoding) as file, suppress(csv.Error):
        reader = csv.reader(file, delimiter=separator)
        for row in islice(reader, HEADER_WITHIN_ROWS):
            rows.append((start, [re.sub(r'^( +)"(.*)"$', r"\1\2", cell) for cell in row]))
            start = reader.line_num + 1
    return rows


def write(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    # Without a byte-order mark, Excel would not take it for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(guard_formula, columns))
        writer.writerows([guard_formula(as_text(cell)) for cell in row] for row in rows)
