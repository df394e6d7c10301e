"""Which of a sheet's columns hold coders' labels. In doubt it asks, and does not guess."""

import re
from collections import Counter
from collections.abc import Sequence

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.sheets.classes import ClassReader
from lm_eval_stance.tables.cells import TEXT_NAMES, as_text, listed, name_key
from lm_eval_stance.tables.label_reader import CODER_NAMES, LabelReader
from lm_eval_stance.tables.table import Columns

SETTLED = "settled"
_OURS = {"row", "target", "context", "draw", "codebook", SETTLED, *TEXT_NAMES}
_NEVER_A_CODER = re.compile(r"\b(notes?|comments?|remarks?|id|confidence|certainty|difficulty)\b")
_LIKE_A_CODER = re.compile(r"stance|label|code[rd]?\b|coder|rater|annotator|worker|answer")
_NO_CODERS_OWN = re.compile(r"final|gold|consensus|majority|adjudic|model|pred|gpt|llm")
_MOST_CLASSES, _FEWEST_TO_COMPARE = 7, 10
_MTURK = ("Input.", "Answer.")  # which it puts before the columns that it was given, and its own

SHEET_NAMES = tuple(lead + name for lead in ("", _MTURK[0]) for name in ("draw", *TEXT_NAMES))


def own_name(sheet: Columns, name: str) -> str | None:
    """What the sheet calls one of our columns, if it has it."""
    return next(filter(sheet.has, (name, _MTURK[0] + name)), None)


def place_of(sheet: Columns, name: str) -> int:
    return sheet.column(own_name(sheet, name) or name)


def coder_name_column(sheet: Columns, rows: Sequence[Sequence[str]]) -> int | None:
    """The column that says who answered, in a sheet with a row for each answer."""
    for at in map(sheet.column, filter(sheet.has, CODER_NAMES)):
        cells = [row[at] for row in rows if row[at]]
        if cells and not _mostly(cells, ClassReader()):
            return at
    return None


def label_columns(
    sheet: Columns, rows: Sequence[Sequence[str]], labels: ClassReader, *, is_long: bool
) -> list[int]:
    """The places of the columns that hold coders' labels."""
    names, sure, doubted = {}, [], []
    for at, column in enumerate(map(as_text, sheet.columns)):
        name = name_key(column.removeprefix(_MTURK[0]).removeprefix(_MTURK[1]))
        is_other = name in _OURS or _NEVER_A_CODER.search(name) or (is_long and name in CODER_NAMES)
        if not is_other and not sheet.is_model_column(column) and any(row[at] for row in rows):
            names[at] = name
    for at, name in names.items():
        cells = [row[at] for row in rows if row[at]]
        # Numbers could be a rating of anything, and "none" an empty remark.
        has_words = any(re.search(r"[^\W\d]", cell) and name_key(cell) != "none" for cell in cells)
        if name == "stance" or (
            _mostly(cells, labels) and (has_words or _LIKE_A_CODER.search(name))
        ):
            sure.append(at)
        elif _mostly(cells, labels) and not is_long:
            doubted.append(at)
    if len(sure) > 1:
        doubted += [at for at in sure if _NO_CODERS_OWN.search(names[at])]
    for at in () if is_long else names.keys() - {*sure, *doubted}:
        if _may_be_labels(names[at], rows, at, sure[0] if sure else None):
            doubted.append(at)
    if doubted:
        values = listed(list(dict.fromkeys(row[doubted[0]] for row in rows if row[doubted[0]])), 4)
        raise StanceError(
            f"The column {sheet.columns[doubted[0]]!r} of {sheet.name} has {values}, and may or "
            "may not be a coder's. Name the coders' columns with --coders, and unusual labels with "
            "--label-map."
        )
    return sure


def _mostly(cells: Sequence[str], labels: ClassReader) -> bool:
    return 2 * sum(map(labels.knows, cells)) > len(cells)


def _may_be_labels(name: str, rows: Sequence[Sequence[str]], at: int, coder: int | None) -> bool:
    """Whether a column of unknown values is named or spelt like a coder's, or follows one's."""
    values = {name_key(row[at]) for row in rows if row[at]}
    if not 1 < len(values) <= _MOST_CLASSES:
        return False
    if _LIKE_A_CODER.search(name) or sum(map(LabelReader().abbreviates, values)) > len(values) / 2:
        return True
    pairs = Counter(
        (row[at], row[coder]) for row in rows if coder is not None and row[at] and row[coder]
    )
    if pairs.total() < max(_FEWEST_TO_COMPARE, 4 * len(values)):
        return False
    # Goodman and Kruskal's lambda is over a half: it spares most of a guess's errors.
    stances, hits = Counter(stance for _, stance in pairs.elements()), dict[str, int]()
    for (value, _), count in pairs.items():
        hits[value] = max(hits.get(value, 0), count)
    return 2 * (pairs.total() - sum(hits.values())) < pairs.total() - max(stances.values())
