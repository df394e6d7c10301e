"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import guard_formula
from lm_eval_stance.tables.cells import TOP_ROWS, Cells, Grid, as_text, header_place, name_key
from lm_eval_stance.tables.formats import r_tables
from lm_eval_stance.tables.formats.decoding import open_text, text_lines

MOST_CELL_CHARACTERS = 1_000_000
_NO_SEPARATOR = "\x1f"
_HIDDEN_RETURN = "\ud800"  # half of a pair, which decoded text never holds
_UNDOUBLED_QUOTE = re.compile(r'[^"]"[^"\r\n]')

Numbered = Iterator[tuple[int, Cells]]


def read(path: Path, names: Sequence[str], encoding: str, *, ours: bool) -> Grid:
    """A file of `ours` is known to be quoted as the standard says."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    from_r = None if ours else r_tables.read(path, encoding)
    if from_r and any(name_key(name) in map(name_key, names) for name in from_r.header):
        return from_r
    # On a tie, the first wins: a lone column is not split at a comma in a post.
    separators = (_NO_SEPARATOR, *("\t,;|" if ".tsv" in path.name.lower() else ",;\t|"))
    tops = {each: _top(path, encoding, each) for each in separators}
    found = {each: header_place([row for _, row in tops[each]], names) for each in separators}
    separator = max(separators, key=lambda each: found[each][:2])
    if not tops[separator]:
        next(_records(path, encoding, 1, {}), None)  # which raises, if the first row is at fault
        raise StanceError(f"{path} is empty.")
    first_line, header = tops[separator][found[separator][2]]
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced, "strict": True}

    def rows() -> Numbered:
        return _records(path, encoding, first_line, dialect)

    if not ours and separator in ("\t", _NO_SEPARATOR):
        lines = islice(_lines(path, encoding), first_line - 1, None)
        if _quotes_are_text(rows(), lines, separator):
            dialect["quoting"] = csv.QUOTE_NONE
    if not ours and len(header) > 1 and name_key(header[0]) not in map(name_key, names):
        _check_rows_are_whole(path, rows(), separator)
    return Grid(next(rows())[1], lambda: islice(rows(), 1, None))


def _lines(path: Path, encoding: str) -> Iterator[str]:
    """Where lines end in a line feed, a carriage return within one is part of a post."""
    with open_text(path, encoding) as file:
        ends = "".join(line[-1] for line in islice(text_lines(file, path), TOP_ROWS))
    if not ends.startswith("\n") or "\n" not in ends[1:]:
        with open_text(path, encoding) as file:
            yield from text_lines(file, path)
        return
    with open_text(path, encoding, newline="\n") as file:
        for line in text_lines(file, path):
            yield line.replace("\r", _HIDDEN_RETURN, line.rstrip("\r\n").count("\r"))


def _records(path: Path, encoding: str, first_line: int, dialect: dict[str, Any]) -> Numbered:
    """Each row with the line that it starts on."""
    reader = csv.reader(islice(_lines(path, encoding), first_line - 1, None), **dialect)
    start = first_line
    try:
        for row in reader:
            if _HIDDEN_RETURN in "".join(row):
                row = [cell.replace(_HIDDEN_RETURN, "\r") for cell in row]
            yield start, row
            start = first_line + reader.line_num
    except csv.Error as error:
        raise StanceError(
            f"Cannot read {path} from line {start:,}: {error}. Look there for a quotation "
            f"mark that is not doubled, or a cell over {MOST_CELL_CHARACTERS:,} characters."
        ) from None


def _top(path: Path, encoding: str, separator: str) -> list[tuple[int, Cells]]:
    top = []
    with suppress(StanceError):
        for start, row in islice(_records(path, encoding, 1, {"delimiter": separator}), TOP_ROWS):
            top.append((start, [re.sub(r'^( +)"(.*)"$', r"\1\2", cell) for cell in row]))
    return top


def _quotes_are_text(rows: Numbered, lines: Iterator[str], separator: str) -> bool:
    """TSV and lone columns are often written with no quoting, so a post may open with a mark."""
    try:
        width = len(next(rows)[1])
        swallowing = sum(bool(_swallowed_rows(row, separator, width)) for _, row in rows)
    except StanceError:
        return True
    # In a lone column any line could be a row, so it takes a mark that no quoting would leave.
    return swallowing > 0 and (width > 1 or any(map(_UNDOUBLED_QUOTE.search, lines)))


def _swallowed_rows(row: Cells, separator: str, width: int) -> list[str]:
    """The later lines of a row that spans several, if it starts and ends with a whole row."""
    first, *later = separator.join(row).split("\n")
    if later and first.count(separator) == later[-1].count(separator) == width - 1:
        return later
    return []


def _check_rows_are_whole(path: Path, rows: Numbered, separator: str) -> None:
    """Goes by the first column, which is not the post: it shows where a row really starts."""
    width = len(separator.join(next(rows)[1]).rstrip(separator).split(separator))
    shapes: set[tuple[bool, bool]] = set()
    after_short = False
    for number, row in rows:
        first = row[0].strip() if row else ""
        if not any(map(str.isalnum, first)):
            continue
        shape, short = (first[0].isdigit(), " " in first), len(row) < width
        if (short or after_short) and shapes and shape not in shapes:
            raise StanceError(
                f"Line {number:,} of {path} seems to be the rest of the row above it. Put "
                "quotation marks around a post that has a line break, or remove a note."
            )
        shapes.add(shape)
        after_short = short
        later = _swallowed_rows(row, separator, width)
        if later and _is_next_id(first, later[0].partition(separator)[0]):
            raise StanceError(
                f"A quotation mark on line {number:,} of {path} takes in the rows below it. Put "
                "quotation marks around that post, and double those within it."
            )


def _is_next_id(first: str, second: str) -> bool:
    if not (first.isdecimal() and second.isdecimal()):
        return False
    return len(first) == len(second) > 3 or (
        len(first + second) < 9 and int(second) == int(first) + 1
    )


def write(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    # Without a byte-order mark, Excel would not take it for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(guard_formula, columns))
        writer.writerows(map(_written, row) for row in rows)


def _written(cell: Any) -> str | int | None:
    if cell is None or type(cell) is int:  # which the writer spells as we would
        return cell
    text = as_text(cell)
    return text if text[:1].isalnum() else guard_formula(text)  # the first spares most of the time
