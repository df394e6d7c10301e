"""`stance sample`: how many rows to check, and which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.checked_file import MOST_RIVAL_TARGETS, read_checked_file
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.posts import Posts, read_posts
from lm_eval_stance.estimation.sheets.chances import DrawnRows, draw_of, drawn_rows
from lm_eval_stance.estimation.sheets.codings import SHOWN_CHARACTERS, Codings
from lm_eval_stance.estimation.sheets.draws import (
    FEWEST_IN_A_STRATUM,
    Code,
    Draw,
    shuffled,
    stratified,
)
from lm_eval_stance.estimation.sheets.sheet import Sheet
from lm_eval_stance.estimation.sheets.strata import (
    Units,
    joined,
    known_parts,
    remaining_fields,
    remaining_splits,
    strata_in,
)
from lm_eval_stance.estimation.stats.checked import Integers
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE
from lm_eval_stance.estimation.stats.estimator import Group, Z, corrected_shares
from lm_eval_stance.estimation.stats.scores import best_scores
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import crossed, grouping, splits_named
from lm_eval_stance.labelling.labelled_file import LabelledFile, row_number
from lm_eval_stance.prompts.text import unescaped
from lm_eval_stance.tables.cells import ABSENT, Cells, name_key

DEFAULT_ROWS = 200
MOST_STRATA = 200
_FEWEST_IN_A_GROUP = 5
_FEWEST_OF_UNEQUAL_SIZES = 45  # rows for a share, where some stand for far more than others


@dataclass(frozen=True)
class Asked:
    """The options of `sample`."""

    rows: int | None = None
    seed: int | None = None
    strata: Sequence[str] = ()
    margin: float | None = None  # in percentage points
    extend: Codings | None = None
    codebook: str | None = None
    dates: DateOrder | None = None
    weight: str | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.margin is not None and not 0.1 <= self.margin <= 50:
            raise StanceError("--margin is in percentage points, from 0.1 to 50. For 3%, give 3.")


def draw_sheet(labelled: LabelledFile, asked: Asked) -> tuple[Sheet, list[str], list[str]]:
    """The sheet, notes on it, and those further notes that a program's user must see too."""
    table, target = labelled.table, Inputs(labelled.table, [labelled]).target
    earlier = draw_of(asked.extend) if asked.extend else Draw(int(asked.seed or 0), 0, "")
    splits = splits_named(asked.strata or earlier.strata, table)
    draw = replace(earlier, weight=asked.weight or earlier.weight, unit=asked.unit or earlier.unit)
    fields = [each.field for each in (*splits, target) if each] + remaining_fields(earlier, table)
    fields += filter(None, (draw.weight, draw.unit))
    posts, _ = read_posts(table, labelled, fields, asked.extend.lines if asked.extend else ())
    begun = _begun(labelled, posts, asked)
    draw = _for_the_file(replace(draw, posts_hash=labelled.posts_hash), posts, begun, labelled.name)
    units, has_grown = Units(posts, draw), draw.waves != earlier.waves
    ids = list(begun.units.values()) if begun else []
    old = np.searchsorted(units.ids, ids).tolist()

    groupings = [grouping(posts, split, asked.dates) for split in splits]
    # Shares are given for each rival target, so each needs its rows.
    rivals = [grouping(posts, target, None)] if target and target not in splits else []
    rivals = [each for each in rivals if 1 < len(each.values) <= MOST_RIVAL_TARGETS]
    if (asked.margin or not asked.rows) and not earlier.strata:
        groupings[:0] = rivals
    draw = replace(draw, strata=tuple(str(each.split) for each in groupings))
    named = crossed(groupings, len(posts))[0][units.heads]
    if begun and earlier.strata and not draw.marks and splits == remaining_splits(earlier, table):
        named = _as_pooled(named, units, begun, old, asked.dates, labelled)
    groups, strata = units.parted(named)
    if named.max() >= MOST_STRATA:
        raise StanceError(f"--strata gives over {MOST_STRATA} groups. Use a coarser column.")

    sizes, notes, caveats = np.bincount(groups), [], []
    fewest = FEWEST_FOR_A_SHARE if strata.max() == groups.max() else _FEWEST_OF_UNEQUAL_SIZES
    # Square roots lie between equal numbers, which suit comparing groups, and proportional ones.
    shares, count = np.sqrt(sizes), max(DEFAULT_ROWS, _rows_for_shares(groups, old, fewest))
    closed = set(groups[units.waves < len(draw.waves)].tolist()) if has_grown else set()
    if has_grown:  # as thickly as the earlier posts were drawn
        is_new = units.waves == len(draw.waves)
        alike = int(np.ceil(is_new.sum() * len(old) / max((~is_new).sum(), 1)))
        count = len(old) + max(alike, _rows_for_shares(joined(groups[is_new]), [], fewest))
        notes.append(
            f"{is_new.sum():,} posts are new since that sheet, and the new rows are drawn from "
            "them."
        )
    if asked.margin:
        needed, note = _rows_for_margin(labelled, sizes, asked, is_covered=not has_grown)
        shares, closed = needed.astype(float), set()
        count = np.maximum(needed, np.bincount(groups[old], minlength=len(sizes))).sum()
        caveats.append(note)
    count = int(asked.rows or count)
    if len(old) >= min(count, len(units.ids)) and not (asked.margin and not asked.rows):
        raise StanceError(f"The sheet already has {len(old):,} rows. Give --rows a larger total.")

    order, draw = shuffled(units.ids, draw.seed), replace(draw, count=count)
    drawn = order[:count]
    if not draw.is_simple:
        pulls = units.sizes(weighted=True)
        drawn = stratified(
            order, groups, shares, count, old, strata=strata, sizes=pulls, closed=closed
        )
        _check_counts(drawn, strata, FEWEST_IN_A_STRATUM)
    numbers = [
        *(begun.units if begun else ()),
        *posts.numbers[units.heads[drawn[len(old) :]]].tolist(),
    ]
    numbers, held = (
        numbers if not draw.is_simple else posts.numbers[drawn].tolist(),
        np.bincount(strata),
    )
    codes = {
        number: Code(draw, place, int(strata[at]), int(held[strata[at]]))
        for place, (number, at) in enumerate(zip(numbers, drawn, strict=True), 1)
    }
    if groupings:
        counts = _check_counts(drawn, joined(named), _FEWEST_IN_A_GROUP)
        notes.append(
            f"Each of the {len(counts)} groups has from {counts.min():,} to {counts.max():,} rows."
        )
        if (enough := _rows_for_shares(named, drawn.tolist())) > len(drawn):
            caveats.append(
                f"For a share of its own each stratum needs {FEWEST_FOR_A_SHARE} rows, which takes "
                f"--rows {enough}."
            )
    if rivals and _rows_for_shares(rivals[0].codes[units.heads], drawn.tolist()) > len(drawn):
        caveats.append(
            f"Some targets have under the {FEWEST_FOR_A_SHARE} rows that a share needs. A new draw "
            "with no --rows gives each enough."
        )
    if len(units.ids) < len(posts):
        served = np.bincount(units.of_posts)[drawn].sum()
        notes.append(f"A repeated post comes once, so the answers will serve {served:,} rows.")
    if begun and (gone := len(begun.codes) - len(begun.units)):
        caveats.append(
            f"Rows of the earlier sheet that have left the file, and so this one: {gone:,}."
        )
    return _sheet(labelled, codes, asked), notes, caveats


def _begun(labelled: LabelledFile, posts: Posts, asked: Asked) -> DrawnRows | None:
    """The rows of the sheet that is being extended, if any."""
    if not asked.extend:
        return None
    begun = drawn_rows(labelled, posts, asked.extend)
    if asked.seed not in (None, seed := begun.draw.seed):
        raise StanceError(f"{asked.extend.name} was drawn with --seed {seed}. Drop --seed.")
    if max(code.place for code in begun.codes.values()) > len(begun.codes):
        raise StanceError(f"Rows were removed from {asked.extend.name}. Put them back.")
    return begun


def _for_the_file(draw: Draw, posts: Posts, begun: DrawnRows | None, name: str) -> Draw:
    """The draw, with a wave for any new posts, and by distinct posts unless it began by rows."""
    is_copy = posts.copies != posts.numbers
    is_old = np.isin(posts.numbers, begun.frame if begun else [])
    draw = replace(
        draw, distinct=draw.distinct or bool(is_copy.any() and not is_copy[is_old].any())
    )
    is_new = ~np.isin(posts.copies, posts.copies[is_old]) if draw.distinct else ~is_old
    if not begun or not is_new.any():
        return draw
    if posts.numbers[is_new].min() < begun.frame.max():
        raise StanceError(
            f"That sheet was drawn from a part of {name}, so it cannot grow to the whole."
        )
    return replace(draw, waves=(*draw.waves, int(begun.frame.max()) + 1))


def _as_pooled(
    groups: Integers,
    units: Units,
    begun: DrawnRows,
    old: list[int],
    order: DateOrder | None,
    labelled: LabelledFile,
) -> Integers:
    """The groups as a sheet had them, since an earlier release may have pooled some values."""
    strata, sizes = strata_in(begun.codes[number] for number in begun.units)
    traits = units.traits(remaining_splits(begun.draw, labelled.table), order)
    parts = known_parts(traits, np.array(old), strata, sizes)
    if parts.max() + 1 != len(sizes):
        return groups
    return strata[np.unique(parts[old], return_index=True)[1]][parts]


def _rows_for_shares(groups: Integers, drawn: list[int], fewest: int = FEWEST_FOR_A_SHARE) -> int:
    """How many rows give every group a share, counting those already drawn."""
    sizes = np.bincount(groups)
    counts = np.bincount(groups[drawn], minlength=len(sizes))
    return int(np.maximum(np.minimum(sizes, fewest), counts).sum())


def _rows_for_margin(
    labelled: LabelledFile, sizes: Integers, asked: Asked, *, is_covered: bool
) -> tuple[Integers, str]:
    spread, basis = (
        0.25,
        (
            "That is the most it can take. Fill in 100 rows, and ask again with --extend for a "
            "figure that allows for the model's help."
        ),
    )
    if asked.extend and is_covered and any(line.verdict for line in asked.extend.lines.values()):
        inputs = Inputs(labelled.table, [labelled], asked.extend, dates=asked.dates)
        study = read_checked_file(inputs, ())
        if (checked := study.checked) and not checked.is_census:
            scores = best_scores(
                study.said_by(study.posts.models), checked, len(study.classes), study.kept
            )
            if found := corrected_shares(Group(checked, np.ones(len(scores)), scores)):
                spread = max(each.spread for each in found)
                basis = (
                    f"That goes by the model's errors on the {study.coded_rows:,} rows checked so "
                    "far."
                )
    endless = spread * (100 * Z / (asked.margin or 1)) ** 2
    needed = np.ceil(endless / (1 + endless / sizes)).astype(int).clip(FEWEST_FOR_A_SHARE, sizes)
    each = f" in each of {len(sizes)} groups" if len(sizes) > 1 else ""
    return (
        needed,
        f"A margin of ±{asked.margin:g} points{each} needs {needed.sum():,} rows. {basis}",
    )


def _check_counts(drawn: Integers, strata: Integers, fewest: int) -> Integers:
    """How many of each stratum were drawn, which must be enough."""
    sizes = np.bincount(strata)
    counts = np.bincount(strata[drawn], minlength=len(sizes))
    if (counts < np.minimum(sizes, fewest)).any():
        raise StanceError(
            f"Those rows are too few for {len(sizes)} strata, which need {fewest} each. Draw more, "
            "or use a coarser column."
        )
    return counts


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
    posts = {n: labelled.post_of(cells) for cells, n, _ in labelled.rows() if n in codes}
    keys, rows = list(map(name_key, columns)), []
    for number, code in codes.items():
        new = {
            name: unescaped(getattr(posts.get(number), name, ""))[:SHOWN_CHARACTERS]
            for name in shown
        }
        own = {"row": number, "draw": code.text(number)}
        rows += [
            [own.get(k, None if c is ABSENT else c) for k, c in zip(keys, cells, strict=True)]
            for cells in filled.get(number) or [list(map(new.get, keys))]
        ]
    to_fill = columns[keys.index("stance")] if "stance" in keys else ""
    return Sheet(columns, rows, to_fill, codebook, labelled.record.offered)
