"""Opens a table in any format, checks all of it once, and writes one."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.escaping import unguard_formula
from lm_eval_stance.core.files import check_writable
from lm_eval_stance.core.hashing import file_sha256
from lm_eval_stance.tables.cells import (
    ABSENT,
    Cells,
    Grid,
    as_text,
    find_column,
    is_blank,
    listed,
    name_key,
)
from lm_eval_stance.tables.formats import decoding, delimited, json_records, plain_lines
from lm_eval_stance.tables.posts.fields import has_field, with_roots
from lm_eval_stance.tables.posts.threads import Replies, Threads

_SURVEYED_AT_ONCE = 64
_FORMATS = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".parquet": "parquet", ".xlsx": "xlsx"}
_ALSO_READ = {".txt": "csv", ".tab": "csv", ".ndjson": "jsonl", ".json": "jsonl", ".js": "jsonl"}
_ALSO_READ |= {".xlsm": "xlsx", ".dta": "survey", ".sav": "survey", ".zsav": "survey"}


def side_file(path: Path) -> Path:
    """Where `stance label` records how it made a file."""
    return path.with_name(f"{path.name}.stance.json")


class Columns(ABC):
    """What a file and a data frame have in common."""

    name: str  # for messages
    row_count: int
    kinds: list[set[type]]  # of each column's cells
    longest_cell: int
    schema: Any = None  # a Parquet file's

    @cached_property
    def threads(self) -> dict[Replies, Threads]:
        """Its posts by their ids, once they have been indexed."""
        return {}

    @property
    def columns(self) -> list[str]:
        return self._columns

    @columns.setter
    def columns(self, names: list[str]) -> None:
        self._columns, self._keys = names, set(map(name_key, names))

    @abstractmethod
    def rows(self) -> Iterator[Cells]: ...

    @abstractmethod
    def sha256(self) -> str: ...

    def column(self, name: str) -> int:
        return find_column(self.columns, name, self.name)

    def has(self, name: str) -> bool:
        return name_key(name) in self._keys

    def one_of(self, names: Sequence[str], option: str) -> str:
        """The one column with any of these names. If there is not just one, `option` can say."""
        found = [name for name in dict.fromkeys(names) if self.has(name)]
        if len(found) != 1:
            raise StanceError(
                f"Name the column of {self.name} to use with {option}. Its columns: "
                f"{listed(self.columns)}."
            )
        return found[0]

    def is_model_column(self, name: str) -> bool:
        """Whether `stance label` wrote these labels, as the columns beside them show."""
        return self.has(f"{name}_word") and self.has(f"{name}_status")


class Table(Columns):
    """A file of rows, in any format that we read.

    `names` are columns that it may have, by which its header is found under any title.
    """

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        *,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path, self.name = path, str(path)
        if not path.is_file():
            raise StanceError(f"There is no file {path}.")
        self._encoding = encoding or ""
        self._expected_encoding = encoding or "utf-8"
        with self._explained():
            kind = self.kind = _kind(path)
            self._grid = self._open(kind, names, sheet)
            self.schema = self._grid.schema
            self.columns = self._grid.header
            is_ours = side_file(path).exists() or self._has_our_columns()
            # In our own output, an apostrophe before a formula is known not to be part of the post.
            self._guarded = kind == "csv" and is_ours
            if self._guarded:
                self.columns = list(map(unguard_formula, self.columns))
            if self._encoding and not encoding and not self._encoding.startswith("utf"):
                if not is_ours:  # ours is matched by row number, however it was saved since
                    decoding.check_western(path)
                print(
                    f"{path} is not UTF-8, so it is read as {self._encoding}. If it was saved in "
                    "another encoding, its accents will be wrong: name that with --encoding.",
                    file=sys.stderr,
                )
            if not any(has_field(self.columns, name) for name in names):
                self.column(names[0])  # raises, and lists the columns
            self._survey()

    def rows(self) -> Iterator[Cells]:
        with self._explained():
            for row in self._rows():
                kept = row if len(row) == len(self._kept) else [row[at] for at in self._kept]
                if self._guarded:
                    kept = [unguard_formula(c) if c and c[0] == "'" else c for c in kept]
                yield kept

    def sha256(self) -> str:
        with self._explained():
            return file_sha256(self.path)

    def _open(self, kind: str, names: Sequence[str], sheet: str | None) -> Grid:
        if kind == "parquet":
            from lm_eval_stance.tables.formats import (
                parquet,
            )  # each of these takes a while to import

            return parquet.read(self.path)
        if kind == "xlsx":
            from lm_eval_stance.tables.formats import workbook

            return workbook.read(self.path, with_roots(names), sheet)
        if kind == "survey":
            from lm_eval_stance.tables.formats import survey_files

            return survey_files.read(self.path, self._encoding or None)
        self._encoding = self._encoding or decoding.text_encoding(
            self.path, may_be_cut=kind == "jsonl"
        )
        if kind == "jsonl":
            return json_records.read(self.path, names, self._encoding)
        if ".txt" in self.path.name.lower() and plain_lines.is_plain(
            self.path, names, self._encoding
        ):
            return plain_lines.read(self.path, self._encoding)
        is_ours = side_file(self.path).exists()
        return delimited.read(self.path, with_roots(names), self._encoding, ours=is_ours)

    def _has_our_columns(self) -> bool:
        """Whether the columns are a sheet's, a replication file's or a labelled file's."""
        is_sheet = (self.has("row") and self.has("draw")) or self.has("stance_chance")
        return is_sheet or any(self.is_model_column(name) for name in self.columns)

    def _rows(self) -> Iterator[Cells]:
        header, width = self._grid.header, len(self._grid.header)
        for number, row in self._grid.rows():
            if self._grid.typed_by_hand:
                # In a lone column, `""` is how a writer tells an empty post from an empty line.
                empty = all(map(is_blank, row)) and not (width == 1 and row == [""])
                if empty or (row == header and width > 1):
                    continue
                if len(row) > width and not all(map(is_blank, row[width:])):
                    raise StanceError(
                        f"Line {number:,} of {self.path} has {len(row)} cells under a header of "
                        f"{width}. Name every column, and quote any text that holds the separator."
                    )
            yield row if len(row) == width else (row + [None] * width)[:width]

    def _survey(self) -> None:
        """One pass, so that a fault anywhere in the file is met before the work starts."""
        header = self.columns
        kinds: list[set[type]] = [set() for _ in header]
        self.row_count = self.longest_cell = 0
        rows = self._rows()
        while some := list(islice(rows, _SURVEYED_AT_ONCE)):
            self.row_count += len(some)
            for found, cells in zip(kinds, zip(*some, strict=True), strict=True):
                self.longest_cell = max(self.longest_cell, _note_kinds(found, cells))
        self._kept = [at for at, name in enumerate(header) if kinds[at] or name.strip()]
        self.columns = [header[at] for at in self._kept]
        self.kinds: list[set[type]] = [
            {int} if kinds[at] == {int, _Id} else kinds[at] for at in self._kept
        ]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with explained(f"Cannot read {self.path}"):
            try:
                yield
            except EOFError:
                raise StanceError(
                    f"{self.path} ends early, as an unfinished download does. Fetch it again, or "
                    "decompress it to use the part that is there."
                ) from None
            except UnicodeError as error:
                raise decoding.undecodable(self.path, self._expected_encoding) from error


def _kind(path: Path) -> str:
    is_compressed = path.suffix.lower() in decoding.COMPRESSED
    kind = (_FORMATS | _ALSO_READ).get((Path(path.stem) if is_compressed else path).suffix.lower())
    if is_compressed and kind is None:  # Reddit's dumps have names such as RC_2024-03.zst
        with decoding.open_bytes(path) as file:
            return "jsonl" if file.read(100).lstrip().startswith((b"{", b"[")) else "csv"
    if is_compressed and kind not in ("csv", "jsonl"):
        raise StanceError(f"Cannot read {path} while it is compressed. Decompress it first.")
    if kind is None:
        raise StanceError(f"Cannot read {path}. Save it as one of {', '.join(_FORMATS)}.")
    return kind


def _note_kinds(found: set[type], cells: Sequence[Any]) -> int:
    """Adds the types of some cells of a column, and gives the length of the longest."""
    if set(map(type, cells)) == {str}:  # as in any text file, so first for speed
        longest = max(map(len, cells))
        found.update([str] if longest else ())
        return longest
    longest = 0
    for cell in cells:
        if cell is None or cell is ABSENT or (isinstance(cell, str) and not cell):
            continue
        found.add(type(cell))
        if isinstance(cell, str | dict | list | bytes):
            longest = max(longest, len(cell if isinstance(cell, str) else as_text(cell)))
        elif isinstance(cell, int) and abs(cell) > 2**53:
            found.add(_Id if abs(cell) < 2**63 else str)
    return longest


class _Id:
    """Marks a column with a whole number that a float would round."""


def check_replaceable(path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuses an output that would take the place of a file, unless that was asked for."""
    if path.is_file():
        if side_file(path).exists() or any(map(path.samefile, filter(Path.exists, inputs))):
            raise StanceError(f"{path} holds labels, and is never overwritten. Name another.")
        if not overwrite:
            raise StanceError(f"{path} already exists. Give another --output, or --overwrite.")
    check_writable(path)


def check_output(path: Path, columns: Sequence[str], rows: int, longest_cell: int) -> None:
    """Refuses a table that this format cannot hold, or a path that cannot be written."""
    kind = _FORMATS.get(path.suffix.lower())
    if kind is None:
        raise StanceError(f"Cannot write {path}: the name must end in {', '.join(_FORMATS)}.")
    if kind in ("jsonl", "parquet") and len(set(columns)) < len(columns):
        twice = Counter(columns).most_common(1)[0][0]
        raise StanceError(f"{path} cannot hold two columns named {twice!r}. Write CSV or xlsx.")
    for count, most, what in (
        (rows, 1_048_575, "rows"),
        (len(columns), 16_384, "columns"),
        (longest_cell, 32_767, "characters in a cell"),
    ):
        if kind == "xlsx" and count > most:
            raise StanceError(
                f"xlsx holds at most {most:,} {what}, and {path} would need {count:,}. Write CSV "
                "or Parquet."
            )
    check_writable(path)


def write_table(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Cells],
    kinds: Sequence[set[type]],
    *,
    schema: Any = None,
    choices: Mapping[str, Sequence[str]] | None = None,
    more_sheets: Mapping[str, Sequence[Cells]] | None = None,
) -> None:
    """Writes a table straight to its path, in the format that the ending names.

    `files.replacing` gives a safe path. Only xlsx has choices and more sheets.
    """
    kind = _FORMATS[path.suffix.lower()]
    if kind == "parquet":
        from lm_eval_stance.tables.formats import parquet

        parquet.write(path, columns, rows, kinds, schema)
    elif kind == "xlsx":
        from lm_eval_stance.tables.formats import workbook

        workbook.write(path, columns, rows, choices or {}, more_sheets or {})
    else:
        (json_records if kind == "jsonl" else delimited).write(path, columns, rows)
