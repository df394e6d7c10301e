"""`stance shares`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from tabulate import tabulate

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.checked_file import MOST_RIVAL_TARGETS, CheckedFile, read_study
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.output import methods
from lm_eval_stance.estimation.output.estimation import Drawing, Estimation
from lm_eval_stance.estimation.output.share_tables import ALL, ShareTables
from lm_eval_stance.estimation.posts import Floats, one_hot
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE
from lm_eval_stance.estimation.stats.estimator import best_scores
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import grouping, splits_named

_MOST_PRINTED = 600
_MOST_UNDRAWN = 0.25


def find_shares(
    labelled: LabelledFile, answers: Codings | None, by: Sequence[str], dates: DateOrder | None
) -> Estimation:
    splits = splits_named(by, labelled.table)
    study = read_study(labelled, answers, [each.field for each in splits], dates)
    posts, evidence, targets = study.posts, study.evidence, study.targets
    # There is no total over rival targets.
    held = [targets] if targets and (study.has_rival_targets or targets.split in splits) else []
    asked = [grouping(posts, each, dates) for each in splits if not held or each != held[0].split]
    scores = np.zeros((len(posts), len(STANCES)))
    if evidence and not evidence.doubt:
        scores = best_scores(posts.labels, posts.probabilities, evidence.checked)
    checked = evidence.checked if evidence else None
    tables = ShareTables(posts.labels, [*held, *asked], checked, scores)
    names = list(tables.groupings)
    main, held_names = tables.shares(names), names[: len(held)]
    differences, trends = tables.differences(held_names), tables.trends(held_names)
    quality = study.quality
    estimate = "people's labels alone" if evidence and evidence.doubt else "corrected share"

    totals = [tables.shares(names[:length]) for length in range(len(held), len(names))]
    everything = pd.concat([*totals, main])
    dated = [name for name, each in tables.groupings.items() if each.split.period]
    drawn, strays = tables.without_strays(dated[-1]) if dated else (main, 0)
    left_out = f"Posts dated far from the rest, left out of trends and figures: {strays:,}."
    caveats = [left_out] if strays else []
    notes = [*study.notes(), *caveats, *_notes(study, everything, differences, pooled=not held)]
    parts = [
        str(quality or ""),
        _shares_text(everything, names, estimate if evidence else None),
        _changes_text(differences, "Differences, in percentage points (group less versus):"),
        _changes_text(trends, "Straight-line trends, in percentage points a period:"),
        "\n".join(notes),
    ]

    drawing = Drawing("shares_figure", (main, names, estimate))
    if dated:
        # Periods that are too thin for shares of their own still have a trend between them.
        is_thin = drawn["estimate"].isna().mean() > _MOST_UNDRAWN
        lines = tables.straight_lines(dated[-1]) if is_thin else main[:0]
        drawing = Drawing("trends_figure", (drawn, lines, names, dated[-1], estimate, caveats))

    found = {"shares": main, "differences": differences, "trends": trends}
    return Estimation(
        found | {"confusion": quality.table if quality else pd.DataFrame()},
        "\n\n".join(filter(None, parts)),
        methods.of_study(study, _analysis(study, scores, differences, trends, strays)),
        drawing,
        [*study.caveats(), *caveats],
    )


def _shares_text(table: pd.DataFrame, names: Sequence[str], estimate: str | None) -> str:
    headers = [*(names or [""]), "rows", "stance", "naive count (uncorrected)"]
    headers += ["checked", estimate, "95% interval"] if estimate else []
    lines = []
    for *values, stance, rows, checked, naive, value, low, high in table[:_MOST_PRINTED].to_numpy():
        line = [
            *_shown(values or [ALL]),
            f"{rows:,}",
            stance,
            "n/a" if np.isnan(naive) else f"{naive:.1%}",
        ]
        if estimate and np.isnan(value):
            line += [f"{checked:,}", "too few checked", ""]
        elif estimate:
            line += [f"{checked:,}", f"{value:.1%}", f"{low:.1%} to {high:.1%}"]
        lines.append(line)
    return _tabulated(lines, headers, len(table))


def _changes_text(table: pd.DataFrame, title: str) -> str:
    if table.empty:
        return ""
    lines, names = [], list(table)[:-4]
    for *values, naive, value, low, high in table[:_MOST_PRINTED].to_numpy():
        digits = 1 if high - low > 0.01 else 3
        naive, value, low, high = (
            "n/a" if np.isnan(each) else f"{100 * each:+.{digits}f}"
            for each in (naive, value, low, high)
        )
        lines.append([*_shown(values), naive, value, f"{low} to {high}"])
    return (
        f"{title}\n\n{_tabulated(lines, [*names, 'naive', 'estimate', '95% interval'], len(table))}"
    )


def _shown(values: Iterable[object]) -> list[str]:
    return [printable(str(value)) or "(blank)" for value in values]


def _tabulated(lines: Sequence[Sequence[str]], headers: Sequence[str], total: int) -> str:
    more = f"\n{total - len(lines):,} more lines go to --output." if total > len(lines) else ""
    return f"{tabulate(lines, list(map(printable, headers)), disable_numparse=True)}{more}"


def _notes(
    study: CheckedFile, shares: pd.DataFrame, differences: pd.DataFrame, *, pooled: bool
) -> Iterable[str]:
    if pooled and study.targets and len(study.targets.values) > 1:
        yield (
            f"There are over {MOST_RIVAL_TARGETS} targets, so each share is of stances toward a "
            f"post's own target. To part them, add --by {study.targets.split}."
        )
    if study.evidence and shares["estimate"].isna().any():
        yield (
            f"A share needs {FEWEST_FOR_A_SHARE} checked rows, spread over strata much as its "
            "group's posts are. For more, give stance sample --extend your sheet."
            + ("" if study.evidence.draw.strata else " Name these columns in --strata.")
        )
    if len(differences) > len(STANCES):
        yield "Each interval stands alone: of many that should include 0, one in 20 will miss it."


def _analysis(
    study: CheckedFile, scores: Floats, differences: pd.DataFrame, trends: pd.DataFrame, strays: int
) -> Iterable[str]:
    if not study.evidence:
        return
    if not study.evidence.doubt:
        used = (
            "labels"
            if np.array_equal(scores, one_hot(study.posts.labels))
            else "labels or, where they fitted better, its probabilities"
        )
        yield (
            f"We corrected the shares for the model's errors by prediction-powered inference, from "
            f"its {used} (PPI++; Angelopoulos et al. 2023)."
        )
    yield (
        "The 95% intervals are for the shares among these posts, and are adjusted for small counts "
        "after Agresti and Coull 1998. Each share was moved within its interval so that the three "
        "add up to 100%."
    )
    if len(differences):
        yield "Intervals for differences follow Newcombe 1998, with no correction for their number."
    if len(trends):
        yield "A trend is the least-squares slope over periods, estimated in the same way."
        if strays:
            yield f"Trends leave out {strays:,} posts that were dated far from the rest."
