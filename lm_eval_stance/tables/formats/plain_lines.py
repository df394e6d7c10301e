"""A text file with no header: a post on each line, or a chat's log."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from lm_eval_stance.tables.cells import TEXT_NAMES, TOP_ROWS, Cells, Grid, name_key
from lm_eval_stance.tables.formats.decoding import open_text, text_lines
from lm_eval_stance.tables.posts import platforms

COLUMN = "text"
# People put a space after a comma, and programs do not.
_SEPARATOR = re.compile(r"\t|[,;|](?=\S)")


def is_plain(path: Path, names: Sequence[str], encoding: str) -> bool:
    """Whether nothing in it looks like a header or a table's row."""
    top = [line for _, (line,) in islice(_lines(path, encoding), TOP_ROWS)]
    if not top or COLUMN not in map(name_key, names):
        return False
    if platforms.CHAT_LINE.match(top[0]):
        return True
    if any(name_key(line.strip('"')) in map(name_key, (*names, *TEXT_NAMES)) for line in top[:3]):
        return False
    if re.fullmatch(r'("[^" ]*" ?)+', top[0].strip()) and " " in top[0].strip():  # R's header
        return False
    if COLUMN in (name_key(cell.strip('" ')) for cell in re.split("[\t,;|]", top[0])):
        return 2 * sum(bool(re.search("[\t,;|]", line)) for line in top[1:]) < len(top) - 1
    return 2 * sum(bool(_SEPARATOR.search(line)) for line in top) <= len(top)


def read(path: Path, encoding: str) -> Grid:
    if platforms.CHAT_LINE.match(next(_lines(path, encoding))[1][0]):
        columns = ["sent", "author", COLUMN, "notice"]
        return Grid(columns, lambda: _messages(path, encoding), typed_by_hand=False)
    return Grid([COLUMN], lambda: _lines(path, encoding), typed_by_hand=False)


def _messages(path: Path, encoding: str) -> Iterator[tuple[int, Cells]]:
    """A message runs to the next line with a time. What the app itself wrote is a notice."""
    start, lines = 0, list[str]()
    for number, (line,) in chain(_lines(path, encoding), [(0, [""])]):
        if lines and (not line or platforms.CHAT_LINE.match(line)):
            head = platforms.CHAT_LINE.match(lines[0])
            assert head is not None
            text = "\n".join([lines[0][head.end() :], *lines[1:]])
            is_notice = not head["author"] or text.startswith(platforms.CHAT_NOTICE_MARK)
            yield (
                start,
                [head["sent"], head["author"], *((None, text) if is_notice else (text, None))],
            )
            lines = []
        start = start if lines else number
        lines.append(line)


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, Cells]]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(text_lines(file, path), 1):
            if line.strip():
                yield number, [line.rstrip("\r\n")]
