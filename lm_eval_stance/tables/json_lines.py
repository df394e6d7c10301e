"""JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.tables.cells import ABSENT, Cells, Grid, as_text
from lm_eval_stance.tables.decoding import open_text


def read(path: Path, encoding: str) -> Grid:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    content = json.loads(line.lstrip("\ufeff"), strict=False)
                except (ValueError, RecursionError):
                    content = None
                if not isinstance(content, dict):
                    raise StanceError(
                        f"Line {number:,} of {path} is not a JSON object. JSON Lines has one whole "
                        "object on each line."
                    )
                yield number, content

    header = list(dict.fromkeys(key for _, content in objects() for key in content))
    if not header:
        raise StanceError(f"{path} is empty.")
    return Grid(
        header,
        lambda: ((n, [content.get(key, ABSENT) for key in header]) for n, content in objects()),
        typed_by_hand=False,
    )


def write(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
    # backslashreplace writes half of an emoji as the JSON escape that it came in as.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in rows:
            cells = (None if cell != cell else cell for cell in row)  # JSON has no NaN
            pairs = zip(columns, cells, strict=True)
            file.write(encode({key: cell for key, cell in pairs if cell is not ABSENT}) + "\n")
