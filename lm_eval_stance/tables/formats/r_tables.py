"""What R's write.table writes: no name over the row names, and a backslash before a quote."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lm_eval_stance.tables.cells import TOP_ROWS, Cells, Grid
from lm_eval_stance.tables.formats.decoding import open_text, text_lines

_QUOTED_HEADER = re.compile(r'"[^"]*"(?:([\t ,;|])"[^"]*"(?:\1"[^"]*")*)?\s*')
_ROW_NAME = re.compile(r'"[^"]*"([\t ,;|])')


def read(path: Path, encoding: str) -> Grid | None:
    """Opens a file as one of R's tables, or gives None if it makes sense without R's habits."""
    with open_text(path, encoding) as file:
        lines = text_lines(file, path)
        header, first_row = _QUOTED_HEADER.fullmatch(next(lines, "")), next(lines, "")
    row_name = _ROW_NAME.match(first_row)
    if not header:
        return None
    separator = header[1] or (row_name[1] if row_name else "\t")

    def rows(*, escaped: bool) -> Iterator[tuple[int, Cells]]:
        with open_text(path, encoding) as file:
            lines = text_lines(file, path)
            lines = (line.replace('\\"', '""') for line in lines) if escaped else lines
            reader = csv.reader(lines, delimiter=separator, strict=True)
            yield from ((reader.line_num, row) for row in reader if row)

    escaped = not _is_sound(rows(escaped=False))
    if escaped and not _is_sound(rows(escaped=True)):
        return None
    names, *top = (row for _, row in islice(rows(escaped=escaped), TOP_ROWS))
    has_row_names = bool(row_name) and all(
        len(row) == len(names) + 1 and row[-1] for row in top[:1]
    )
    if not (escaped or has_row_names or separator == " "):
        return None
    return Grid(
        ["", *names] if has_row_names else names, lambda: islice(rows(escaped=escaped), 1, None)
    )


def _is_sound(rows: Iterable[tuple[int, Cells]]) -> bool:
    """Whether it parses, into rows of one width."""
    try:
        return len({len(row) for _, row in islice(rows, 1, None)}) < 2
    except csv.Error:
        return False
