"""Reads back what `stance label` made, with the labels that the model gave."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, PostsHash, unpacked
from lm_eval_stance.prompts.answers import extract_label
from lm_eval_stance.tables.cells import Cells, as_text, name_key
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.posts import non_posts
from lm_eval_stance.tables.posts.fields import find_field
from lm_eval_stance.tables.settings import composed
from lm_eval_stance.tables.side_file import SideRecord, read_side_file
from lm_eval_stance.tables.table import Columns, Table, side_file

# A row of the table, its number as it was labelled, and the letter of the model's label.
Recorded = tuple[Cells, int, str]


def row_number(cell: object) -> int | None:
    """A row's number, however a spreadsheet may show it."""
    digits = str(cell) if type(cell) is int else as_text(cell)
    if digits.isdecimal() and len(digits) < 19:  # most cells, so first for speed
        return int(digits)
    if re.fullmatch(r"\s*\d([.,]\d+)?[eE]\+?0?\d\s*", digits):  # 3.41E+02
        digits = f"{float(digits.replace(',', '.')):.15g}".replace(".", "?")
    if not digits.isdecimal():
        digits = re.sub(r"[.,]0{1,2}$|[\s,.']", "", digits.strip())
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


class LabelledFile:
    """A labelled table with its record. It may since have been edited, sorted or filtered."""

    def __init__(self, table: Columns, record: SideRecord) -> None:
        self.table, self.name, self.record = table, table.name, record
        self.layout = record.settings
        self.seen = record.seen_posts
        self.stance_column = record.stance_column
        self.targets = record.targets or []  # if each post has several
        self.is_whole = table.row_count == record.statuses.total()
        named = self.layout.text_column, self.layout.target_column, self.layout.context_column
        self._parts = [name and find_field(table.columns, name, table.name) for name in named]
        rows = record.rows
        try:
            self._letters = unpacked(rows.labels).decode() if rows else None
            self.copies = unpacked(rows.copies) if rows and rows.copies else None
            states = [*record.earlier, *filter(None, [rows])]
            self._states = {each.posts_hash: unpacked(each.labels) for each in states}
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
                "to read; if you moved or renamed the table, do the same to it. For another tool's "
                "labels, give --predicted."
            )
        if record is None:
            raise StanceError(f"There is no file {path}.")
        return cls(Table(path, [record.settings.text_column or "text"]), record)

    def rows(self) -> Iterator[Recorded]:
        return self._by_cell() if self._letters is None else self._by_number(self._letters)

    def is_by_other(self, number: int) -> bool:
        """Whether a row was labelled by the record's `other_model`."""
        return bool(self._letters and self._letters[number - 1].isupper())

    def post_of(self, cells: Cells) -> Post:
        """A row's post as the model was given it, for which the table has plain cells."""
        text, target, context = (composed(as_text(f(cells))) if f else "" for f in self._parts)
        context = "" if context and non_posts.is_placeholder(context) else context
        return Post(text, target if self._parts[1] else composed(self.layout.targets[0]), context)

    @cached_property
    def posts_hash(self) -> str:
        """The posts' hash: as recorded if all are there, since a spreadsheet may respell one."""
        if self.is_whole and self.record.rows:
            return self.record.rows.posts_hash
        found = PostsHash()
        for cells, number, _ in self.rows():
            found.add(number, self.post_of(cells))
        return str(found)

    def numbers_when(self, posts_hash: str) -> list[int] | None:
        """The posts' numbers when the file had this hash, or None if it never did.

        That is a state which its record holds, or else the table's first rows as they now stand.
        """
        if letters := self._states.get(posts_hash):
            return [at for at, letter in enumerate(letters, 1) if letter != ord(NO_POST)]
        found, numbers, known = PostsHash(), [], None
        for cells, number, letter in self.rows():
            found.add(number, self.post_of(cells))
            numbers += [number] * (letter != NO_POST)
            known = len(numbers) if str(found) == posts_hash else known
        return None if known is None else sorted(numbers[:known])

    def _by_number(self, letters: str) -> Iterator[Recorded]:
        """The labels come from the side file, whatever has been done to the table."""
        name = f"{self.stance_column}_row"
        at, met = self.table.column(name), bytearray(len(letters) + 1)
        places = {name_key(target): place for place, target in enumerate(self.targets, 1)}
        for count, cells in enumerate(self.table.rows(), 1):
            number = row_number(cells[at])
            if number is None and non_posts.what_is_missing(self.post_of(cells)):  # such as totals
                continue
            if number and places:
                place = places.get(name_key(self.post_of(cells).target))
                number = place and (number - 1) * len(places) + place
            if number is None or not 0 < number <= len(letters) or met[number]:
                raise StanceError(
                    f"Row {count:,} of {self.name} has a blank, repeated or unknown {name}"
                    f"{' or target' if places else ''}. Rows cannot be added to a labelled file: "
                    "add them to its input, and label that with --extend."
                )
            met[number] = 1
            yield cells, number, letters[number - 1].lower()

    def _by_cell(self) -> Iterator[Recorded]:
        """A side file of version 1 has no labels, but its counts and the words show an edit."""
        at, word_at = (self.table.column(self.stance_column + end) for end in ("", "_word"))
        labels, edited = LabelReader(), False
        counts: Counter[str] = Counter()
        for number, cells in enumerate(self.table.rows(), 1):
            label = labels.read(cells[at])
            counts[label or ""] += 1
            if label and not self.record.calibrated:
                edited |= extract_label(as_text(cells[word_at])) not in (label, None)
            is_missing = non_posts.what_is_missing(self.post_of(cells))
            yield cells, number, NO_POST if is_missing else LETTERS[label]
        labels.check(self.name, "Use the file as stance label wrote it.")
        del counts[""]
        recorded = self.record.stances
        if edited or counts - recorded or (self.is_whole and counts != recorded):
            raise StanceError(
                f"The {self.stance_column} column of {self.name} has been edited, which would hide "
                "the model's errors. Use the file as stance label wrote it, or label it again."
            )
