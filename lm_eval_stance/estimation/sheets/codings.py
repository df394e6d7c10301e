"""What people wrote on sheets: each coder's class for each row, and the one that counts."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, takewhile
from pathlib import PurePath

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import majority
from lm_eval_stance.estimation.sheets.classes import UNSURE, ClassReader
from lm_eval_stance.estimation.sheets.coder_columns import (
    SETTLED,
    coder_name_column,
    label_columns,
    own_name,
    place_of,
)
from lm_eval_stance.labelling.labelled_file import row_number
from lm_eval_stance.labelling.row_record import gist
from lm_eval_stance.prompts.text import unescaped
from lm_eval_stance.tables.cells import TEXT_NAMES, as_text, listed, name_key
from lm_eval_stance.tables.table import Columns

SHOWN_CHARACTERS = 30_000
_SHOWN: Sequence[str] = ("target", "context", "text")
_TOO_MANY_ALIKE = 30  # for two people to give the very same labels
_NEARLY_ALIKE, _TOO_UNLIKELY = 0.9, 1e-4
_FIGURE = re.compile(r"[\W\dETet]+")


@dataclass
class CodedRow:
    """One row, over all the sheets that have it."""

    shown: dict[str, str]  # its target, context and text
    texts: dict[str, str] = field(default_factory=dict)  # by sheet
    codes: dict[str, str] = field(default_factory=dict)  # by sheet
    votes: dict[str, str] = field(default_factory=dict)  # by coder
    classes: dict[str, str] = field(default_factory=dict)  # by coder, before any were merged
    settled: str | None = None

    @property
    def verdict(self) -> str | None:
        """The settled class, or that of more than half of its coders, unless they are unsure."""
        found = self.settled or majority(self.votes.values())
        return None if found == UNSURE else found


def coders_of(lines: Sequence[CodedRow]) -> tuple[int, int]:
    """How many names the coders of these rows go by, and the most that one row has."""
    names = {coder for line in lines for coder in line.classes}
    return max(len(names), 1), max(1, *(len(line.classes) for line in lines))


class Codings:
    """What people wrote on some sheets.

    `coders` names their columns, or the sheets that are each a different person's. `named` are
    classes that the user has spoken of.
    """

    def __init__(
        self,
        sheets: Sequence[Columns],
        label_map: str = "",
        coders: Sequence[str] = (),
        named: Sequence[str] = (),
    ) -> None:
        self.sheets, self.name = sheets, " and ".join(sheet.name for sheet in sheets)
        if len({sheet.name for sheet in sheets}) < len(sheets):
            raise StanceError("One sheet is given twice, which would count its coder twice.")
        self._named = [name for name in coders if any(sheet.has(name) for sheet in sheets)]
        self._apart = set[str]()
        for name in (each for each in coders if each not in self._named):
            own = {s.name for s in sheets if name in (s.name, PurePath(s.name).name, _stem(s))}
            if not own:
                sheets[0].column(name)  # raises, and lists the columns
            self._apart |= own
        self.lines: dict[int, CodedRow] = {}  # by row number
        self.coders: dict[str, str] = {}  # each with the name of their sheet
        self.copies: list[str] = []  # a sentence on each sheet that repeats another
        self.label_map, self._labels = label_map, ClassReader(label_map, named)
        self._numbers: dict[tuple[str, int], int] = {}
        read = [each for sheet in sheets if (each := self._read(sheet))]
        self.columns_read = printable(f"Read as coders' labels: {'; '.join(read) or 'none'}.")
        self._count_copies_once()

    def classes(self) -> dict[int, str]:
        """The class of each row that has an answer. Any that is still open is refused."""
        if tied := [n for n, line in self.lines.items() if line.votes and not line.verdict]:
            if len(self.coders) == 1:
                raise StanceError(
                    f"{self.name} is unsure of row {listed_rows(tied)}. Leaving out hard rows "
                    "would bias the estimates, so give each a class, there or in a column named "
                    f"{SETTLED}."
                )
            raise StanceError(
                f"The coders ({', '.join(self.coders)}) have no majority on row "
                f"{listed_rows(tied)}. Fill in a column named {SETTLED}: stance coders --output "
                "writes a sheet for that."
            )
        if found := {number: line.verdict for number, line in self.lines.items() if line.verdict}:
            return found
        raise StanceError(f"The stance column of {self.name} is empty. Fill it in first.")

    def check_post(self, number: int, post: Post, hint: str) -> None:
        for where, text in self.lines[number].texts.items():
            spellings = post.text[:SHOWN_CHARACTERS], unescaped(post.text)[:SHOWN_CHARACTERS]
            if not any(is_same_post(text, each) for each in spellings):
                raise StanceError(f"In {where}, row {number} does not have its own post. {hint}")

    def _read(self, sheet: Columns) -> str:
        """Says which of its columns were read."""
        rows = [[as_text(cell).strip() for cell in cells] for cells in sheet.rows()]
        text_name = next((name for name in TEXT_NAMES if own_name(sheet, name)), "text")
        names = [n for n in ("row", "draw", "target", "context", SETTLED) if own_name(sheet, n)]
        places = {name: place_of(sheet, name) for name in names}
        places["text"], who_at = place_of(sheet, text_name), coder_name_column(sheet, rows)
        columns = self._columns(sheet, rows, is_long=who_at is not None)
        who_at = who_at if len(columns) == 1 else None
        repeats: Counter[tuple[str, str]] = Counter()
        met = set()
        for row in rows:
            cells = {name: row[at] for name, at in places.items()}
            if not any(cells.values()) and not any(row[at] for at in columns.values()):
                continue
            who = "" if who_at is None else row[who_at]
            number = self._number(sheet, cells, who, repeats)
            if (number, who) in met:
                by = (
                    f" by {who}"
                    if who
                    else ". If several coders answered, name them in a column annotator"
                )
                raise StanceError(f"{sheet.name} has row {number} twice{by}. Keep one answer each.")
            met.add((number, who))
            shown = {name: cells[name] for name in _SHOWN if name in cells}
            line = self.lines.setdefault(number, CodedRow(shown))
            line.texts[sheet.name], line.codes[sheet.name] = cells["text"], cells.get("draw", "")
            for coder, at in columns.items():
                self._vote(line, sheet, f"coder {who}" if who else coder, row[at])
            if settled := self._labels.read(cells.get(SETTLED)):
                if line.settled not in (None, settled):
                    raise StanceError(f"Two sheets settle row {number} differently. Give only one.")
                line.settled = settled
        self._labels.check(sheet.name)
        read = ", ".join(as_text(sheet.columns[at]) for at in columns.values())
        read += "" if who_at is None else f" by {sheet.columns[who_at]}"
        return read and (f"{read} in {sheet.name}" if self.sheets[1:] else read)

    def _vote(self, line: CodedRow, sheet: Columns, coder: str, cell: str) -> None:
        stance = self._labels.read(cell)
        if not (written := self._labels.as_written(cell)):
            return
        if line.classes.setdefault(coder, written) != written:
            raise StanceError(f"{sheet.name} and another sheet differ on an answer of {coder}.")
        self.coders.setdefault(coder, sheet.name)
        if stance:
            line.votes[coder] = stance

    def _number(
        self, sheet: Columns, cells: dict[str, str], who: str, repeats: Counter[tuple[str, str]]
    ) -> int:
        if "draw" in cells:
            place_of(sheet, "row")
            if (number := row_number(cells["row"])) is None:
                shown = cells["row"] or "(blank)"
                raise StanceError(f"{sheet.name} has row {shown} but it was not drawn. Remove it.")
            return number
        # Not a sheet of ours, so a row is known by its post.
        post = gist(f"{cells['text']} {cells.get('target', '')}")
        repeats[post, who] += 1
        return self._numbers.setdefault((post, repeats[post, who]), len(self._numbers) + 1)

    def _columns(
        self, sheet: Columns, rows: Sequence[Sequence[str]], *, is_long: bool
    ) -> dict[str, int]:
        """The coders' columns, by the names that they are given."""
        is_excerpt = sheet.row_count < max(each.row_count for each in self.sheets)
        if is_excerpt and sheet.has(SETTLED) and not sheet.has("stance"):
            return {}  # it is the sheet of disagreements, whose columns repeat the coders' own
        if named := set(map(name_key, self._named)):
            found = [at for at, name in enumerate(sheet.columns) if name_key(name) in named]
        else:
            found = label_columns(sheet, rows, self._labels, is_long=is_long)
        if not found and len(self.sheets) > 1:
            raise StanceError(f"The stance column of {sheet.name} is empty. Fill it in first.")
        names = [as_text(sheet.columns[at]) for at in found]
        if len(self.sheets) > 1:
            is_plain = len(set(map(_stem, self.sheets))) == len(self.sheets)
            own = _stem(sheet) if is_plain else sheet.name
            names = [own] if len(found) == 1 else [f"{own} {name}" for name in names]
        if len(set(names)) < len(names):
            raise StanceError(f"{sheet.name} has two coders' columns with one name. Rename one.")
        return dict(zip(names, found, strict=True))

    def _count_copies_once(self) -> None:
        """A sheet that extends or copies another repeats its answers, which are no second vote."""
        own = {c: [line for line in self.lines.values() if c in line.classes] for c in self.coders}
        pairs = [
            (first, second)
            for first, second in combinations(sorted(own, key=lambda coder: len(own[coder])), 2)
            if len(where := {self.coders[first], self.coders[second]}) == 2
            and not where <= self._apart
        ]
        likeness = {pair: self._likeness(*pair, own[pair[0]]) for pair in pairs}
        copied = [pair for pair in pairs if likeness[pair] == "copy"]
        explained = {second for _, second in copied}
        for first, second in pairs:
            if likeness[first, second] == "doubt" and second not in explained:
                both = self.coders[first], self.coders[second]
                raise StanceError(
                    f"{' and '.join(both)} are so alike that they may hold one coder's answers, as "
                    "after --extend. If so, give only the fuller, or add the sheet that they "
                    "extend. "
                    f"If not, add --coders {' '.join(map(shlex.quote, both))}"
                )
        for first, second in (pair for pair in copied if pair[1] in self.coders):
            shared = [line for line in own[first] if second in line.classes]
            for line in shared:
                del line.classes[second]
                line.votes.pop(second, None)
            if shared:
                self.copies.append(
                    printable(
                        f"{second} repeats {len(shared):,} answers of {first}, which count once."
                    )
                )
        for second in explained:
            if not any(second in line.classes for line in own[second]):
                del self.coders[second]

    def _likeness(self, first: str, second: str, lines: Iterable[CodedRow]) -> str:
        shared = [line for line in lines if second in line.classes]
        alike = [line.classes[first] == line.classes[second] for line in shared]
        where = self.coders[first], self.coders[second]
        is_redrawn = any(
            len({line.codes.get(each, "").lower() for each in where} - {""}) > 1 for line in shared
        )
        if shared and all(alike):
            return "copy" if is_redrawn or len(shared) >= _TOO_MANY_ALIKE else ""
        if is_redrawn and sum(alike) > _NEARLY_ALIKE * len(alike):
            return "doubt"
        # Two copies of an extended sheet agree on all its old rows, and as people do on the new.
        old = len(list(takewhile(bool, alike)))
        rate = sum(alike[old:]) / max(len(alike) - old, 1)
        is_unlikely = (
            len(alike) - old >= _TOO_MANY_ALIKE and rate > 0.5 and rate**old < _TOO_UNLIKELY
        )
        return "doubt" if is_unlikely else ""


def _stem(sheet: Columns) -> str:
    return PurePath(sheet.name).stem


def listed_rows(numbers: Sequence[int]) -> str:
    """Some rows' numbers, for a message."""
    return listed(sorted(numbers), 20).replace("'", "")


def is_same_post(in_sheet: str, post: str) -> bool:
    """Either may have been through a spreadsheet, which respells what looks like a number or a
    date, and in a narrow encoding garbles other letters or puts question marks for them."""
    both = (in_sheet, post)
    found, expected = (gist(each.encode("ascii", "ignore").decode()) for each in both)
    garbled = found == expected and bool(expected or "?" in in_sheet + post)
    figures = all(len(each) < 25 and any(map(str.isdigit, each)) for each in both)
    figures = figures and any(_FIGURE.fullmatch(each) for each in both)
    return garbled or figures or gist(in_sheet) == gist(post)
