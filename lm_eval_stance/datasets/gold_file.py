"""A user's own labelled file, as rows and as a dataset."""

import hashlib
import math
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Post, Row
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts
from lm_eval_stance.core.stances import STANCES, TWO_STANCES, Stance, answer_words, majority
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.tables.cells import TEXT_NAMES, Cells, as_text, listed, name_key
from lm_eval_stance.tables.label_reader import CODER_NAMES, SKIP, LabelReader
from lm_eval_stance.tables.posts.fields import has_field
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.side_file import SideRecord, read_side_file
from lm_eval_stance.tables.table import Table

SHOTS = 5
_LABEL_NAMES = ("stance", "label", "gold")


@dataclass(frozen=True)
class GoldFile:
    """What is left unset comes from the side file of `stance label`, or a usual column name."""

    path: Path
    given: TableSettings = field(default_factory=TableSettings)
    like: TableSettings | None = None  # of the posts that these are examples for
    option: str = "stance_{}"  # how the user names a setting, such as "--{}"
    with_probabilities: bool = False  # where `stance label` wrote them beside its labels

    def read(self, *, model_labels_allowed: bool = True) -> tuple[list[Row], SeenPosts]:
        """The rows and, if a model labelled them, the posts which that model had seen."""
        given, side = self.given, read_side_file(self.path)
        stored: Mapping[str, str | None] = side.layout if side else {}
        text = given.text_column or stored.get("text_column")
        like_name = self.like.text_column if self.like else None
        names = [text] if text else [*filter(None, [like_name]), *TEXT_NAMES]
        table = Table(self.path, names, sheet=given.sheet, encoding=given.encoding)
        if self.like and not stored:
            stored = _borrowed(table, self.like)
            text = stored.get("text_column")
        label_names = [*_LABEL_NAMES, *([side.stance_column] if side else [])]
        label = given.label_column or table.one_of(label_names, self._named("label_column"))
        seen = _labeller_saw(table, label, side)
        if seen is not None and not (given.label_column or model_labels_allowed):
            raise StanceError(
                f"The {label!r} column of {self.path} holds a model's labels, not gold ones. To "
                f"score against it anyway, name it in {self._named('label_column')}."
            )
        layout = self._layout(
            table, text or table.one_of(names, self._named("text_column")), stored
        )
        at, labels, rows = table.column(label), LabelReader(given.label_map), []
        names = [f"{label}_p_{stance}" for stance in STANCES]
        is_soft = self.with_probabilities and seen is not None and all(map(table.has, names))
        weights_at = list(map(table.column, names)) if is_soft else []
        for number, cells, post, missing, _ in layout.rows(table):
            if not missing and (stance := labels.read(cells[at])):
                given_weights = _probabilities([cells[each] for each in weights_at], stance)
                texts = post.text, post.target, post.context
                rows.append(Row(str(number), *texts, stance, probabilities=given_weights))
        meanings = f"{', '.join(STANCES)} or {SKIP}"
        labels.check(self.path, f"Map each to {meanings} with {self._named('label_map')}.")
        if not rows:
            raise StanceError(f"{self.path} has no row with a post, a target and a label.")
        if left_out := table.row_count - len(rows):
            note = f"{left_out:,} of {table.row_count:,} rows lack a post, a target or a label"
            print(f"{self.path}: {note}, and are left out.", file=sys.stderr)
        if any(table.has(name) and name_key(name) != name_key(label) for name in CODER_NAMES):
            rows = _by_majority(rows, self.path)
        return rows, seen or NONE_SEEN

    def dataset(self, name: str, *, scored: bool, sets_aside: bool = True) -> Dataset:
        """The file as a dataset.

        To be scored, it needs gold labels, and five rows from somewhere as demonstrations.
        """
        sets_aside &= scored
        rows, seen = self.read(model_labels_allowed=not scored)
        side = None if self.given.words else read_side_file(self.path)
        words, usual_field = answer_words(side.words if side else self.given.words)
        if sets_aside and len({post_key(row.text) for row in rows}) <= SHOTS:
            raise StanceError(
                f"{self.path} needs more than {SHOTS} different posts: that many are set aside as "
                "demonstrations."
            )
        has_no_neutral = all(row.label != "neutral" for row in rows)
        target_field = self.given.target_field or (side.target_field if side else usual_field)
        return replace(
            Dataset.of_rows(name, rows, words, target_field),
            demonstration_ids=demonstration_ids(rows) if sets_aside else (),
            stances=TWO_STANCES if scored and has_no_neutral else STANCES,
            labeller_saw=seen,
        )

    def _layout(self, table: Table, text: str, stored: Mapping[str, str | None]) -> TableSettings:
        target, column = self.given.target, self.given.target_column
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
        context = self.given.context_column or stored.get("context_column") or usual_context
        return TableSettings(text, target, column, context)

    def _named(self, setting: str) -> str:
        if self.like:  # no option describes this file
            return "a column named text, target or stance, whose labels are the three stances"
        name = self.option.format(setting)
        return name.replace("_", "-") if name.startswith("--") else name


def _by_majority(answers: Sequence[Row], path: Path) -> list[Row]:
    """Each post once, from a file that has a row for each coder's answer."""
    by_post: dict[Post, list[Row]] = defaultdict(list)
    for row in answers:
        by_post[row.post].append(row)
    found = [(own[0], majority([row.label for row in own])) for own in by_post.values()]
    rows = [replace(row, label=stance) for row, stance in found if stance]
    if not rows:
        raise StanceError(f"The coders of {path} have no majority on any post.")
    if len(rows) < len(answers):
        print(
            f"{path}: {len(answers):,} answers give {len(rows):,} posts their coders' majority. "
            f"Posts with none, left out: {len(found) - len(rows):,}.",
            file=sys.stderr,
        )
    return rows


def _probabilities(cells: Cells, label: Stance) -> tuple[float, ...] | None:
    """A model's probabilities for a row, unless they do not favour its label, as after a
    correction."""
    try:
        weights = [float(as_text(cell).replace(",", ".")) for cell in cells]
    except ValueError:
        return None
    if not weights or min(weights) < 0 or not math.isclose(sum(weights), 1, abs_tol=0.02):
        return None
    if weights[STANCES.index(label)] < max(weights):
        return None
    return tuple(weight / sum(weights) for weight in weights)


def _borrowed(table: Table, like: TableSettings) -> dict[str, str]:
    """As much of another file's layout as fits this one."""
    columns = {"context_column": "context"} | {k: name for k, name in like.layout.items() if name}
    columns = {k: columns[k] for k in columns if k not in ("target", "id_column", "parent_column")}
    fitting = {k: name for k, name in columns.items() if has_field(table.columns, name)}
    if len(like.targets) == 1 and not table.has("target"):
        fitting["target"] = like.targets[0]
    return fitting


def _labeller_saw(table: Table, column: str, side: SideRecord | None) -> SeenPosts | None:
    """The posts that the model which wrote a column had seen, or None if no model wrote it."""
    if side:
        names = [side.stance_column, *(f"{side.stance_column} {each}" for each in side.schemes)]
        if name_key(column) in map(name_key, names):
            return side.labeller_saw
    return UNKNOWN_SEEN if table.is_model_column(column) else None


def demonstration_ids(rows: Sequence[Row], count: int = SHOTS) -> tuple[str, ...]:
    """One of each stance, then any. Chosen by text, so the file's order does not matter."""
    shuffled = sorted(rows, key=lambda row: hashlib.sha256(repr(row.post).encode()).digest())
    firsts = {row.label: row for row in reversed(shuffled)}
    chosen = list(dict.fromkeys([*firsts.values(), *shuffled[:count]]))[:count]
    return tuple(row.id for row in sorted(chosen, key=shuffled.index))
