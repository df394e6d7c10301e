"""`stance shares`."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from tabulate import tabulate

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.checked_file import (
    MOST_RIVAL_TARGETS,
    CheckedFile,
    read_checked_file,
)
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.output import methods, model_tables
from lm_eval_stance.estimation.output.estimation import Drawing, Estimation
from lm_eval_stance.estimation.output.share_tables import ALL, ShareTables
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE
from lm_eval_stance.estimation.variables.groups import grouping, splits_named

_MOST_PRINTED = 600
_MOST_UNDRAWN = 0.25


def find_shares(inputs: Inputs, by: Sequence[str]) -> tuple[Estimation, CheckedFile]:
    """Each class's share in each group, with the groups' differences and trends."""
    splits = splits_named(by, inputs.table)
    study = read_checked_file(inputs, [each.field for each in splits])
    posts, targets, models = study.posts, study.targets, study.posts.models
    # There is no total over rival targets.
    held = [targets] if targets and (study.has_rival_targets or targets.split in splits) else []
    asked = [
        grouping(posts, each, inputs.dates) for each in splits if not held or each != held[0].split
    ]
    tables = ShareTables(study, [*held, *asked], models)
    names = list(tables.groupings)
    main, held_names = tables.shares(names), names[: len(held)]
    differences, trends = tables.differences(held_names), tables.trends(held_names)
    estimate = "corrected share" if study.is_corrected else "people's labels alone"

    totals = [tables.shares(names[:length]) for length in range(len(held), len(names))]
    everything = pd.concat([*totals, main])
    dated = [name for name, each in tables.groupings.items() if each.split.period]
    drawn, strays = tables.without_strays(dated[-1]) if dated else (main, 0)
    left_out = f"Posts dated far from the rest, left out of trends and figures: {strays:,}."
    caveats = [left_out] if strays else []
    notes = [*study.notes(), *caveats, *_notes(study, everything, differences, pooled=not held)]
    undated = [each for each in (*held, *asked) if not each.split.period]
    keys = [name for name in names if name not in dated]
    by_model = {
        each.name: ShareTables(study, [*held, *asked], [each]).shares(keys)
        for each in (models if models[1:] else ())
    }
    compared = model_tables.models_table(by_model, tables.shares(keys)).drop(
        columns=dated, errors="ignore"
    )
    quality = model_tables.quality_table(study, undated)
    naive = f"naive count ({models[0].name if models[1:] else 'uncorrected'})"
    parts = [
        _shares_text(everything, names, naive, estimate if study.checked else None),
        _changes_text(differences, "Differences, in percentage points (group less versus):"),
        _changes_text(trends, "Straight-line trends, in percentage points a period:"),
        model_tables.models_text(compared, [*keys, "stance"], "{:.1%}".format),
        model_tables.quality_text(quality),
        "\n".join(notes),
    ]

    drawing = Drawing("shares_figure", (main, names, estimate))
    if dated:
        # Periods that are too thin for shares of their own still have a trend between them.
        is_thin = drawn["estimate"].isna().mean() > _MOST_UNDRAWN
        lines = tables.straight_lines(dated[-1]) if is_thin else main[:0]
        drawing = Drawing("trends_figure", (drawn, lines, names, dated[-1], estimate, caveats))

    drawings = {"shares": drawing}
    if by_model:
        drawings["models"] = Drawing("models_figure", (compared, keys, "share of posts"))

    confusion = model_tables.confusion_table(study)
    found = {"shares": main, "differences": differences, "trends": trends, "models": compared}
    estimation = Estimation(
        found | {"quality": quality, "confusion": confusion},
        "\n\n".join(filter(None, parts)),
        methods.of_study(study, _analysis(study, differences, trends, strays)),
        drawings,
        [*study.caveats(), *caveats],
        (len(posts), study.coded_rows),
        model_tables.confusion_text(confusion),
    )
    return estimation, study


def _shares_text(
    table: pd.DataFrame, names: Sequence[str], naive_name: str, estimate: str | None
) -> str:
    headers = [*(names or [""]), "rows", "stance", naive_name]
    headers += ["checked", estimate, "95% interval", "worth"] if estimate else []
    lines = []
    for *values, stance, rows, checked, naive, value, low, high, worth in table[
        :_MOST_PRINTED
    ].to_numpy():
        line = [
            *_shown(values or [ALL]),
            f"{rows:,}",
            printable(stance),
            "n/a" if np.isnan(naive) else f"{naive:.1%}",
        ]
        if estimate and np.isnan(value):
            line += [f"{checked:,}", "too few checked", "", ""]
        elif estimate:
            line += [f"{checked:,}", f"{value:.1%}", f"{low:.1%} to {high:.1%}", f"{worth:,.0f}"]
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
    inputs, draw = study.inputs, study.sheets and study.sheets.draw
    if study.checked and shares["estimate"].notna().any():
        yield "Worth is how many random rows would give that interval with no model."
    if study.checked and shares["estimate"].isna().any():
        yield (
            f"A share needs {FEWEST_FOR_A_SHARE} checked rows, spread over strata much as its "
            "group's posts are."
            + " For more, give stance sample --extend your sheet." * bool(draw)
            + " Name these columns in --strata." * bool(draw and not draw.strata)
        )
    if draw and (inputs.weight, inputs.unit) not in ((None, None), (draw.weight, draw.unit)):
        yield "For narrower intervals, give the same --weight or --unit to stance sample --extend."
    if len(differences) > study.kept:
        yield "Each interval stands alone: of many that should include 0, one in 20 will miss it."


def _analysis(
    study: CheckedFile, differences: pd.DataFrame, trends: pd.DataFrame, strays: int
) -> Iterable[str]:
    if not study.checked:
        return
    if study.is_corrected:
        models = [each for each in study.posts.models if each.name not in study.doubts]
        has_probabilities = any(each.probabilities is not None for each in models)
        used = "labels and probabilities" if has_probabilities else "labels"
        yield (
            "We corrected the shares for the errors of "
            + (
                f"the model by prediction-powered inference, from its {used}"
                if len(models) == 1
                else f"the models by prediction-powered inference, from a blend of their {used}"
            )
            + " (PPI++; Angelopoulos et al. 2023)."
        )
    yield (
        "The 95% intervals are for the shares among these posts, and are adjusted for small counts "
        "after Agresti and Coull 1998. Each share was moved within its interval so that they "
        "add up to 100%."
    )
    if len(differences):
        yield "Intervals for differences follow Newcombe 1998, with no correction for their number."
    if len(trends):
        yield "A trend is the least-squares slope over periods, estimated in the same way."
        if strays:
            yield f"Trends leave out {strays:,} posts that were dated far from the rest."
