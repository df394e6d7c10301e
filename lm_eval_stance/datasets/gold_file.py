"""A user's own labelled file, as rows and as a dataset."""

import hashlib
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts
from lm_eval_stance.core.settings_files import once_each
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.tables.cells import as_text, listed, name_key
from lm_eval_stance.tables.layout import TEXT_NAMES, Layout, answer_words
from lm_eval_stance.tables.side_file import labeller_saw, read_side_file
from lm_eval_stance.tables.table import Table

CUSTOM = "custom"
# What a user can say about the file, as options or as --metadata keys.
SETTINGS = (
    "text_column",
    "label_column",
    "target",
    "target_column",
    "context_column",
    "words",
    "target_field",
    "label_map",
    "sheet",
    "encoding",
)
SHOTS = 5
_SKIP = "skip"
_LABEL_NAMES = ("stance", "label", "gold")
# Not "positive", "yes" or a number: those mean different things in different files.
_SPELLINGS: dict[Stance, str] = {
    "agree": "agree,agrees,for,pro,favor,favour,favors,favours,in favor,in favour,support,supports",
    "disagree": "disagree,disagrees,against,anti,con,oppose,opposes,opposed,"
    "deny,denies,refute,refutes",
    "neutral": "neutral,none,neither,unrelated,no stance",
}


class LabelReader:
    def __init__(self, mapping: str | Mapping[str, object] = "") -> None:
        """`mapping` may be text, as in "1=agree,0=neutral"."""
        pairs: list[tuple[str, object]]
        if isinstance(mapping, str):
            pairs = [pair.rpartition("=")[::2] for pair in mapping.split(",") if pair.strip()]
        else:
            pairs = list(mapping.items())
        once_each(((_label_key(spelt), meant) for spelt, meant in pairs), "The label map")
        self._known: dict[str, Stance | None] = {"": None}
        for stance, spellings in _SPELLINGS.items():
            self._known |= dict.fromkeys(spellings.split(","), stance)
        usual = self._known | {_SKIP: None}
        for spelt, meant in pairs:
            if not name_key(spelt) or name_key(meant) not in usual:
                raise StanceError(
                    f"The label map cannot have {spelt}={meant}. Map each label to "
                    f"{', '.join(STANCES)} or {_SKIP}."
                )
            self._known[_label_key(spelt)] = usual[name_key(meant)]
        self._unknown: Counter[str] = Counter()

    def read(self, cell: object) -> Stance | None:
        if (key := _label_key(cell)) not in self._known:
            self._unknown[as_text(cell).strip()] += 1
        return self._known.get(key)

    def check(self, where: object, remedy: str) -> None:
        if self._unknown:
            found = listed([spelt for spelt, _ in self._unknown.most_common()], 12)
            raise StanceError(f"{where} has labels whose meaning is unknown: {found}. {remedy}")


def _label_key(cell: object) -> str:
    return name_key(cell).removesuffix(".0")  # a spreadsheet's 1.0 is 1


@dataclass(frozen=True)
class GoldFile:
    """What is left unset comes from the side file of `stance label`, or a usual column name."""

    path: Path
    text_column: str | None = None
    label_column: str | None = None
    target: str | None = None
    target_column: str | None = None
    context_column: str | None = None
    words: str | None = None
    target_field: str | None = None
    label_map: str | Mapping[str, object] = ""
    sheet: str | None = None
    encoding: str | None = None
    like: Layout | None = None  # of the posts that these are demonstrations for
    # How the user names one of these settings, such as "--{}".
    option: str = "stance_{}"

    def read(self, *, model_labels_allowed: bool = True) -> tuple[list[Row], SeenPosts]:
        """The rows and, if a model labelled them, the posts which that model had seen."""
        side = read_side_file(self.path) or {}
        stored = side.get("layout", {})
        text = self.text_column or stored.get("text_column")
        names = [text] if text else [*([self.like.text_column] if self.like else []), *TEXT_NAMES]
        table = Table(self.path, names, sheet=self.sheet, encoding=self.encoding)
        if self.like and not stored:
            stored = self._borrowed(table, self.like)
            text = stored.get("text_column")
        label = self.label_column or self._usual(
            table, [*_LABEL_NAMES, *filter(None, [side.get("stance_column")])], "label_column"
        )
        seen = _labeller_saw(table, label, side)
        if seen is not None and not (self.label_column or model_labels_allowed):
            raise StanceError(
                f"The {label!r} column of {self.path} holds a model's labels, not gold ones. To "
                f"score against it anyway, name it in {self._named('label_column')}."
            )
        layout = self._layout(table, text or self._usual(table, names, "text_column"), stored)
        at, labels, rows = table.column(label), LabelReader(self.label_map), []
        for number, cells, post, missing in layout.rows(table.columns, table.rows(), self.path):
            if not missing and (stance := labels.read(cells[at])):
                rows.append(Row(str(number), post.text, post.target, post.context, stance))
        meanings = f"{', '.join(STANCES)} or {_SKIP}"
        labels.check(self.path, f"Map each to {meanings} with {self._named('label_map')}.")
        if not rows:
            raise StanceError(f"{self.path} has no row with a post, a target and a label.")
        if left_out := table.row_count - len(rows):
            note = f"{left_out:,} of {table.row_count:,} rows lack a post, a target or a label"
            print(f"{self.path}: {note}, and are left out.", file=sys.stderr)
        return rows, seen or NONE_SEEN

    def dataset(self, name: str, *, scored: bool) -> Dataset:
        """To be scored, it needs gold labels, and sets five rows aside as demonstrations."""
        rows, seen = self.read(model_labels_allowed=not scored)
        side = read_side_file(self.path) or {}
        words, usual_field = answer_words(self.words or side.get("words", "for/against"))
        if scored and len({post_key(row.text) for row in rows}) <= SHOTS:
            raise StanceError(
                f"{self.path} needs more than {SHOTS} different posts: that many are set aside as "
                "demonstrations."
            )
        stored_field = None if self.words else side.get("target_field")
        return Dataset(
            name=name,
            credit="your own file",
            terms="your own",
            rows=len(rows),
            megabytes=0.0,
            files=(),
            read=lambda _: rows,
            target_field=self.target_field or stored_field or usual_field,
            words=words,
            demonstration_ids=_demonstration_ids(rows) if scored else (),
            labeller_saw=seen,
        )

    @staticmethod
    def _borrowed(table: Table, layout: Layout) -> dict[str, str]:
        """As much of another file's layout as fits this one."""
        columns = {"context_column": "context"} | {k: v for k, v in vars(layout).items() if v}
        fitting = {k: name for k, name in columns.items() if k != "target" and table.has(name)}
        has_no_target = layout.target and not table.has("target")
        return fitting | ({"target": str(layout.target)} if has_no_target else {})

    def _layout(self, table: Table, text: str, stored: Mapping[str, str | None]) -> Layout:
        target, column = self.target, self.target_column
        if not target and not column:
            target, column = stored.get("target"), stored.get("target_column")
        if not target and not column:
            if not table.has("target"):
                raise StanceError(
                    f"{self.path} has no target column. Give {self._named('target')} or "
                    f"{self._named('target_column')}. Its columns: {listed(table.columns)}."
                )
            column = "target"
        usual_context = "context" if table.has("context") and not stored else None
        context = self.context_column or stored.get("context_column") or usual_context
        return Layout(text, target, column, context)

    def _usual(self, table: Table, names: Sequence[str], setting: str) -> str:
        found = [name for name in dict.fromkeys(names) if table.has(name)]
        if len(found) != 1:
            raise StanceError(
                f"Name the column of {self.path} to use with {self._named(setting)}. Its columns: "
                f"{listed(table.columns)}."
            )
        return found[0]

    def _named(self, setting: str) -> str:
        if self.like:  # no option describes this file
            return "a column named text, target or stance, whose labels are the three stances"
        name = self.option.format(setting)
        return name.replace("_", "-") if name.startswith("--") else name


def _labeller_saw(table: Table, column: str, side: Mapping[str, Any]) -> SeenPosts | None:
    """None if no model wrote that column."""
    if side:
        names = [side["stance_column"], *(f"{side['stance_column']} {s}" for s in side["schemes"])]
        if name_key(column) in map(name_key, names):
            return labeller_saw(side)
    return UNKNOWN_SEEN if table.is_model_column(column) else None


def _demonstration_ids(rows: Sequence[Row]) -> tuple[str, ...]:
    """One of each stance, then any. Chosen by text, so the file's order does not matter."""
    shuffled = sorted(rows, key=lambda row: hashlib.sha256(repr(row.post).encode()).digest())
    firsts = {row.label: row for row in reversed(shuffled)}
    chosen = list(dict.fromkeys([*firsts.values(), *shuffled[:SHOTS]]))[:SHOTS]
    return tuple(row.id for row in sorted(chosen, key=shuffled.index))
