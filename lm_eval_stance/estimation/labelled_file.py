"""Reads back what `stance label` made, with the labels that the model gave."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, PostsHash, unpacked_letters
from lm_eval_stance.prompts.answers import extract_label
from lm_eval_stance.tables.cells import as_text, name_key
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.settings import TableRow
from lm_eval_stance.tables.side_file import SideRecord, read_side_file
from lm_eval_stance.tables.table import Columns, Table, side_file

# A row of the table, its number as it was labelled, and the letter of the model's label.
Recorded = tuple[TableRow, int, str]


def row_number(cell: object) -> int | None:
    """However a spreadsheet may show it."""
    digits = as_text(cell)
    if re.fullmatch(r"\s*\d([.,]\d+)?[eE]\+?0?\d\s*", digits):  # 3.41E+02
        digits = f"{float(digits.replace(',', '.')):.15g}".replace(".", "?")
    if not digits.isdecimal():
        digits = re.sub(r"[.,]0{1,2}$|[\s,.']", "", digits.strip())
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


class LabelledFile:
    def __init__(self, table: Columns, record: SideRecord) -> None:
        self.table, self.name, self.record = table, table.name, record
        self.layout = record.settings
        self.seen = record.seen_posts
        self.stance_column = record.stance_column
        self.targets = record.targets or []  # if each post has several
        self._is_whole = table.row_count == record.statuses.total()
        try:
            self._letters = unpacked_letters(record.rows.labels) if record.rows else None
        except (ValueError, zlib.error):
            raise StanceError(
                f"The record of how {table.name} was labelled is damaged. Label the posts again."
            ) from None

    @classmethod
    def open(cls, path: Path) -> Self:
        record = read_side_file(path)
        if record is None and path.is_file():
            raise StanceError(
                f"{side_file(path)} is missing. stance label writes it, and it says which columns "
                "to read; if you moved or renamed the table, do the same to it."
            )
        if record is None:
            raise StanceError(f"There is no file {path}.")
        return cls(Table(path, [record.settings.text_column or "text"]), record)

    def rows(self) -> Iterator[Recorded]:
        rows = self.layout.rows(self.table, as_stored=True)
        return self._by_cell(rows) if self._letters is None else self._by_number(rows)

    @cached_property
    def posts_hash(self) -> str:
        """The posts' hash: as recorded if all are there, since a spreadsheet may respell one."""
        if self._is_whole and self.record.rows:
            return self.record.rows.posts_hash
        found = PostsHash()
        for row, number, _ in self.rows():
            found.add(number, row.post)
        return str(found)

    def _by_number(self, rows: Iterator[TableRow]) -> Iterator[Recorded]:
        """The labels come from the side file, so the table may be edited, sorted or filtered."""
        letters, name = self._letters or "", f"{self.stance_column}_row"
        at, met = self.table.column(name), bytearray(len(letters) + 1)
        places = {name_key(target): place for place, target in enumerate(self.targets, 1)}
        for row in rows:
            number = row_number(row.cells[at])
            if number is None and row.missing:  # such as a line of totals
                continue
            if number and places:
                place = places.get(name_key(row.post.target))
                number = place and (number - 1) * len(places) + place
            if number is None or not 0 < number <= len(letters) or met[number]:
                raise StanceError(
                    f"Row {row.number:,} of {self.name} has a blank, repeated or unknown {name}"
                    f"{' or target' if places else ''}. Rows cannot be added to a labelled file: "
                    "label the whole input again."
                )
            met[number] = 1
            yield row, number, letters[number - 1]

    def _by_cell(self, rows: Iterator[TableRow]) -> Iterator[Recorded]:
        """A side file of version 1 has no labels, but its counts and the words show an edit."""
        at, word_at = (self.table.column(self.stance_column + end) for end in ("", "_word"))
        labels, edited = LabelReader(), False
        counts: Counter[str] = Counter()
        for row in rows:
            label = labels.read(row.cells[at])
            counts[label or ""] += 1
            if label and not self.record.calibrated:
                edited |= extract_label(as_text(row.cells[word_at])) not in (label, None)
            yield row, row.number, NO_POST if row.missing else LETTERS[label]
        labels.check(self.name, "Use the file as stance label wrote it.")
        del counts[""]
        recorded = self.record.stances
        if edited or counts - recorded or (self._is_whole and counts != recorded):
            raise StanceError(
                f"The {self.stance_column} column of {self.name} has been edited, which would hide "
                "the model's errors. Use the file as stance label wrote it, or label it again."
            )
