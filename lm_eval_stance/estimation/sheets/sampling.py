"""`stance sample`: how many rows to check, and which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.estimation.checked_file import MOST_RIVAL_TARGETS, target_split
from lm_eval_stance.estimation.labelled_file import LabelledFile, row_number
from lm_eval_stance.estimation.posts import Integers, Posts, read_posts
from lm_eval_stance.estimation.sheets.checked import check_sheets, draw_of, drawn_rows
from lm_eval_stance.estimation.sheets.codings import SHOWN_CHARACTERS, Codings
from lm_eval_stance.estimation.sheets.draws import Code, Draw, shuffled, stratified
from lm_eval_stance.estimation.sheets.sheet import Sheet
from lm_eval_stance.estimation.sheets.strata import known_parts, remaining_splits, strata_in
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE
from lm_eval_stance.estimation.stats.estimator import Group, Z, best_scores, corrected_shares
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import crossed, grouping, splits_named
from lm_eval_stance.prompts.text import unescaped
from lm_eval_stance.tables.cells import ABSENT, Cells, name_key

DEFAULT_ROWS = 200
MOST_STRATA = 200
_FEWEST_IN_STRATUM = 5


@dataclass(frozen=True)
class Asked:
    rows: int | None = None
    seed: int | None = None
    strata: Sequence[str] = ()
    margin: float | None = None  # in percentage points
    extend: Codings | None = None
    codebook: str | None = None
    dates: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.margin is not None and not 0.1 <= self.margin <= 50:
            raise StanceError("--margin is in percentage points, from 0.1 to 50. For 3%, give 3.")


def draw_sheet(labelled: LabelledFile, asked: Asked) -> tuple[Sheet, list[str], list[str]]:
    """The sheet, notes on it, and those further notes that a program's user must see too."""
    earlier = draw_of(asked.extend) if asked.extend else Draw(int(asked.seed or 0), 0, "")
    splits = splits_named(asked.strata or earlier.strata, labelled.table)
    target, former = target_split(labelled), remaining_splits(earlier, labelled.table)
    fields = [each.field for each in (*splits, *former, target) if each]
    posts = read_posts(labelled, fields, asked.extend.lines if asked.extend else ())
    seed, begun = earlier.seed, _begun(labelled, posts, asked)
    old = np.searchsorted(posts.numbers, list(begun)).tolist()
    groupings = [grouping(posts, split, asked.dates) for split in splits]
    # Shares are given for each rival target, so each needs its rows.
    rivals = [grouping(posts, target, None)] if target and target not in splits else []
    rivals = [each for each in rivals if 1 < len(each.values) <= MOST_RIVAL_TARGETS]
    if (asked.margin or not asked.rows) and not earlier.strata:
        groupings[:0] = rivals
    strata, values = crossed(groupings, len(posts))
    if earlier.strata and splits == former:  # whose values an earlier release may have pooled
        parts, (drawn_in, sizes) = (
            known_parts(posts, former, begun, asked.dates),
            strata_in(begun.values()),
        )
        if parts.max() + 1 == len(sizes):
            strata = drawn_in[np.unique(parts[old], return_index=True)[1]][parts]
    if len(values) > MOST_STRATA:
        raise StanceError(f"--strata gives over {MOST_STRATA} groups. Use a coarser column.")

    sizes, notes, caveats = np.bincount(strata), [], []
    # Square roots lie between equal numbers, which suit comparing groups, and proportional ones.
    shares, count = np.sqrt(sizes), max(DEFAULT_ROWS, _rows_for_shares(strata, old))
    if asked.margin:
        needed, note = _rows_for_margin(labelled, posts, sizes, asked)
        shares = needed.astype(float)
        count = np.maximum(needed, np.bincount(strata[old], minlength=len(sizes))).sum()
        caveats.append(note)
    count = int(asked.rows or count)
    if len(begun) >= min(count, len(posts)) and not (asked.margin and not asked.rows):
        raise StanceError(f"The sheet already has {len(begun):,} rows. Give --rows a larger total.")

    order = shuffled(posts.numbers, seed)
    draw = Draw(seed, count, labelled.posts_hash, tuple(str(each.split) for each in groupings))
    drawn = stratified(order, strata, shares, count, old) if groupings else order[:count]
    codes = {
        int(posts.numbers[at]): Code(draw, place, int(strata[at]), int(sizes[strata[at]]))
        for place, at in enumerate(drawn, 1)
    }
    if groupings:
        notes.append(_strata_note(np.bincount(strata[drawn], minlength=len(sizes)), sizes))
        if (enough := _rows_for_shares(strata, drawn.tolist())) > len(drawn):
            caveats.append(
                f"For a share of its own each stratum needs {FEWEST_FOR_A_SHARE} rows, which takes "
                f"--rows {enough}."
            )
    if rivals and _rows_for_shares(rivals[0].codes, drawn.tolist()) > len(drawn):
        caveats.append(
            f"Some targets have under the {FEWEST_FOR_A_SHARE} rows that a share needs. A new draw "
            "with no --rows gives each enough."
        )
    return _sheet(labelled, codes, asked), notes, caveats


def _begun(labelled: LabelledFile, posts: Posts, asked: Asked) -> dict[int, Code]:
    """The rows of the sheet that is being extended, if any."""
    if not asked.extend:
        return {}
    earlier, begun = drawn_rows(labelled, posts, asked.extend)
    if asked.seed not in (None, earlier.seed):
        raise StanceError(f"{asked.extend.name} was drawn with --seed {earlier.seed}. Drop --seed.")
    if earlier.strata and max(code.place for code in begun.values()) != len(begun):
        raise StanceError(f"Rows were removed from {asked.extend.name}. Put them back.")
    return begun


def _rows_for_shares(groups: Integers, drawn: list[int]) -> int:
    """How many rows give every group a share, counting those already drawn."""
    sizes = np.bincount(groups)
    counts = np.bincount(groups[drawn], minlength=len(sizes))
    return int(np.maximum(np.minimum(sizes, FEWEST_FOR_A_SHARE), counts).sum())


def _rows_for_margin(
    labelled: LabelledFile, posts: Posts, sizes: Integers, asked: Asked
) -> tuple[Integers, str]:
    spread, basis = (
        0.25,
        (
            "That is the most it can take. Fill in 100 rows, and ask again with --extend for a "
            "figure that allows for the model's help."
        ),
    )
    is_blind = labelled.seen.complete and not posts.is_seen.any()
    if asked.extend and any(line.stance for line in asked.extend.lines.values()):
        checked, *_ = check_sheets(labelled, posts, asked.extend, asked.dates)
        scores = best_scores(posts.labels, posts.probabilities, checked) * is_blind
        whole = Group(np.arange(len(posts)), np.arange(len(checked)), checked)
        if not whole.is_census and (found := corrected_shares(whole, scores)):
            spread = max(each.spread for each in found)
            basis = f"That goes by the model's errors on the {len(checked):,} rows checked so far."
    endless = spread * (100 * Z / (asked.margin or 1)) ** 2
    needed = np.ceil(endless / (1 + endless / sizes)).astype(int).clip(FEWEST_FOR_A_SHARE, sizes)
    each = f" in each of {len(sizes)} groups" if len(sizes) > 1 else ""
    return (
        needed,
        f"A margin of ±{asked.margin:g} points{each} needs {needed.sum():,} rows. {basis}",
    )


def _strata_note(counts: Integers, sizes: Integers) -> str:
    if (counts < np.minimum(sizes, _FEWEST_IN_STRATUM)).any():
        raise StanceError(
            f"Those rows are too few for {len(sizes)} strata, which need {_FEWEST_IN_STRATUM} "
            "each. Draw more, or use a coarser column."
        )
    return f"Each of the {len(sizes)} strata has from {counts.min():,} to {counts.max():,} rows."


def _sheet(labelled: LabelledFile, codes: dict[int, Code], asked: Asked) -> Sheet:
    shown = ["target", "context", "text"] if labelled.layout.context_column else ["target", "text"]
    columns = ["row", *shown, "stance", "draw"]
    filled: dict[int | None, list[Cells]] = {}  # several, if each coder has a row
    codebook = asked.codebook or labelled.record.codebook or ""
    if asked.extend:
        (old,) = asked.extend.sheets
        columns, row_at = list(old.columns), old.column("row")
        for cells in old.rows():
            filled.setdefault(row_number(cells[row_at]), []).append(cells)
        codebook = "" if old.has("codebook") else codebook
    posts: dict[int, Post] = {n: row.post for row, n, _ in labelled.rows() if n in codes}
    keys, rows = list(map(name_key, columns)), []
    for number, code in codes.items():
        new = {name: unescaped(getattr(posts[number], name))[:SHOWN_CHARACTERS] for name in shown}
        own = {"row": number, "draw": code.text(number)}
        rows += [
            [own.get(k, None if c is ABSENT else c) for k, c in zip(keys, cells, strict=True)]
            for cells in filled.get(number) or [list(map(new.get, keys))]
        ]
    to_fill = columns[keys.index("stance")] if "stance" in keys else ""
    return Sheet(columns, rows, to_fill, codebook)
