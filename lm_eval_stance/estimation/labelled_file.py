"""Reads back a file that `stance label` wrote, with the labels that the model gave."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, PostsHash, unpacked_letters
from lm_eval_stance.prompts.answers import extract_label
from lm_eval_stance.tables.cells import as_text
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.settings import TableRow, TableSettings
from lm_eval_stance.tables.side_file import labeller_saw, read_side_file
from lm_eval_stance.tables.table import Table, side_file

_STANCE_OF = {letter: stance for stance, letter in LETTERS.items()}


class LabelledRow(NamedTuple):
    number: int  # in the input, from 1
    post: Post
    label: Stance | None
    groups: tuple[str, ...]
    is_post: bool
    edited: bool  # the table's cell is no longer `label`


def row_number(cell: object) -> int | None:
    """However a spreadsheet may show it."""
    digits = re.sub(r"[.,]0{1,2}$|[\s,.']", "", as_text(cell).strip())
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


class LabelledFile:
    def __init__(self, path: Path) -> None:
        record = read_side_file(path)
        if record is None and path.is_file():
            raise StanceError(
                f"{side_file(path)} is missing. stance label writes it, and it says which columns "
                "to read; if you moved or renamed the table, do the same to it."
            )
        if record is None:
            raise StanceError(f"There is no file {path}.")
        self.path, self._record = path, record
        self.layout = TableSettings(**record["layout"])
        self.seen = labeller_saw(record)
        self.table = Table(path, [record["layout"]["text_column"]])
        self.stance_column = str(record["stance_column"])
        self._is_whole = self.table.row_count == sum(record["statuses"].values())
        try:
            self._letters = unpacked_letters(record["rows"]) if "rows" in record else None
        except (KeyError, ValueError, zlib.error):
            raise StanceError(f"{side_file(path)} is damaged. Label the posts again.") from None

    def rows(self, by: Sequence[str] = ()) -> Iterator[LabelledRow]:
        table, labels = self.table, LabelReader()
        stance_at, group_places = table.column(self.stance_column), list(map(table.column, by))
        rows = self.layout.rows(table.columns, table.rows(), self.path)
        recorded = self._by_cell(rows) if self._letters is None else self._by_number(rows)
        for row, number, letter in recorded:
            label = _STANCE_OF.get(letter)
            groups = tuple(as_text(row.cells[at]).strip() for at in group_places)
            edited = letter != NO_POST and labels.read(row.cells[stance_at]) != label
            yield LabelledRow(number, row.post, label, groups, letter != NO_POST, edited)

    @cached_property
    def posts_hash(self) -> str:
        """As recorded if every row is there, since a spreadsheet may have respelt a post."""
        if self._is_whole and self._letters is not None:
            return str(self._record["rows"]["posts_hash"])
        found = PostsHash()
        for row in self.rows():
            found.add(row.number, row.post)
        return str(found)

    def _by_number(self, rows: Iterator[TableRow]) -> Iterator[tuple[TableRow, int, str]]:
        """The labels come from the side file, so the table may be edited, sorted or filtered."""
        letters, name = self._letters or "", f"{self.stance_column}_row"
        at, met = self.table.column(name), bytearray(len(letters) + 1)
        for row in rows:
            number = row_number(row.cells[at])
            if number is None and row.missing:  # such as a line of totals
                continue
            if number is None or not 0 < number <= len(letters) or met[number]:
                raise StanceError(
                    f"Row {row.number:,} of {self.path} has a blank, repeated or unknown {name}. "
                    "Rows cannot be added to a labelled file: label the whole input again."
                )
            met[number] = 1
            yield row, number, letters[number - 1]

    def _by_cell(self, rows: Iterator[TableRow]) -> Iterator[tuple[TableRow, int, str]]:
        """A side file of version 1 has no labels, but its counts and the words show an edit."""
        at, word_at = (self.table.column(self.stance_column + end) for end in ("", "_word"))
        labels, edited = LabelReader(), False
        counts: Counter[Stance | None] = Counter()
        for row in rows:
            label = labels.read(row.cells[at])
            counts[label] += 1
            if label and not self._record["calibrated"]:
                edited |= extract_label(as_text(row.cells[word_at])) not in (label, None)
            yield row, row.number, NO_POST if row.missing else LETTERS[label]
        labels.check(self.path, "Use the file as stance label wrote it.")
        del counts[None]
        recorded = Counter(self._record["stances"])
        if edited or counts - recorded or (self._is_whole and counts != recorded):
            raise StanceError(
                f"The {self.stance_column} column of {self.path} has been edited, which would hide "
                "the model's errors. Use the file as stance label wrote it, or label it again."
            )
