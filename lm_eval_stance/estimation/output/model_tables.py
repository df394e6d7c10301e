"""The tables on the models themselves: their scores, their errors, and each one's estimates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.stats.checked import Integers
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE
from lm_eval_stance.estimation.variables.groups import Grouping

TOGETHER = "all together"
_MOST_GROUPS = 30  # of one column
_SCORES = [f"{name}{end}" for name in ("macro_f1", "accuracy") for end in ("", "_low", "_high")]


def quality_table(study: CheckedFile, groupings: Sequence[Grouping]) -> pd.DataFrame:
    """Each model's scores: on all posts, and in each group that has enough checked rows."""
    lines = [
        [
            model.name,
            column,
            group,
            rows,
            *astuple(found.macro_f1),
            *astuple(found.accuracy),
            found.kappa,
        ]
        for column, group, at, rows in _parts(study, groupings)
        for model in study.posts.models
        if (found := study.quality(model, at))
    ]
    return pd.DataFrame(lines, columns=["model", "column", "group", "checked", *_SCORES, "kappa"])


def _parts(
    study: CheckedFile, groupings: Sequence[Grouping]
) -> Iterator[tuple[str, str, Integers | None, int]]:
    if not (checked := study.checked):
        return
    yield "", "all rows", None, study.coded_rows
    for each in groupings:
        if each.split.period or not 1 < len(each.values) <= _MOST_GROUPS:
            continue
        for code, value in enumerate(each.values):
            at = np.flatnonzero(each.codes == code)
            if (rows := len(checked.part(at).firsts)) >= FEWEST_FOR_A_SHARE:
                yield str(each.split), value, at, rows


def quality_text(table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    several = table["model"].nunique() > 1
    lines = [
        [
            *[printable(row.model)] * several,
            printable(f"{row.column}: {row.group or '(blank)'}" if row.column else row.group),
            f"{row.checked:,}",
            f"{row.macro_f1:.3f} [{row.macro_f1_low:.3f}, {row.macro_f1_high:.3f}]",
            f"{row.accuracy:.3f} [{row.accuracy_low:.3f}, {row.accuracy_high:.3f}]",
            "undefined" if np.isnan(row.kappa) else f"{row.kappa:.3f}",
        ]
        for row in table.itertuples()
    ]
    headers = [*["model"] * several, "posts", "checked", "macro-F1", "accuracy", "Cohen's kappa"]
    title = f"The model{'s' * several} against people's labels, with 95% intervals:"
    return f"{title}\n\n{tabulate(lines, headers, disable_numparse=True)}"


def confusion_table(study: CheckedFile) -> pd.DataFrame:
    """Shares of the posts by people's class and the model's, with precision and recall."""
    tables, models = [], study.posts.models
    for model in models:
        if found := study.quality(model):
            shares, hits = found.confusion, found.confusion.diagonal()
            table = pd.DataFrame(
                shares, columns=[f"model: {c}" for c in (*study.classes, "no label")]
            )
            table.insert(0, "people", study.classes)
            with np.errstate(invalid="ignore"):
                table["precision"], table["recall"] = (
                    hits / shares.sum(0)[:-1],
                    hits / shares.sum(1),
                )
            if models[1:]:
                table.insert(0, "model", model.name)
            tables.append(table)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def confusion_text(table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    shown = table[[name for name in table if not name.startswith("model: ") or table[name].any()]]

    def cell(name: str, value: str | float) -> str:
        if isinstance(value, str):
            return printable(value)
        return "n/a" if np.isnan(value) else format(value, ".1%" if ": " in name else ".3f")

    lines = [list(map(cell, shown, row)) for row in shown.to_numpy()]
    title = "Shares of the posts, by people's label and the model's:"
    return f"{title}\n\n{tabulate(lines, list(map(printable, shown)), disable_numparse=True)}"


def models_table(by_model: Mapping[str, pd.DataFrame], together: pd.DataFrame) -> pd.DataFrame:
    """Each model's own table and then that of all together, one under another."""
    if len(by_model) < 2:
        return pd.DataFrame()
    tables = {**by_model, TOGETHER: together.assign(naive=np.nan)}
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def models_text(table: pd.DataFrame, keys: Sequence[str], shown: Callable[[float], str]) -> str:
    """The same side by side. `keys` are the columns that name a line."""
    if table.empty:
        return ""

    def cell(naive: float, estimate: float) -> str:
        return " > ".join(shown(each) for each in (naive, estimate) if not np.isnan(each)) or "n/a"

    parts = dict(list(table.groupby("model", sort=False)))
    columns = [list(map(cell, own["naive"], own["estimate"])) for own in parts.values()]
    names = [
        [printable(str(each)) for each in row] for row in parts[TOGETHER][list(keys)].to_numpy()
    ]
    lines = [[*name, *cells] for name, *cells in zip(names, *columns, strict=True)]
    text = tabulate(lines, list(map(printable, [*keys, *parts])), disable_numparse=True)
    return f"By model, naive > corrected:\n\n{text}"
