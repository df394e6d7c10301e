"""Figures for a paper: shares by group, trends with their bands, and coefficients."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.figure_style import style_for
from lm_eval_stance.estimation.output.estimation import readable_term

_MOST_ROWS = 60
# Okabe and Ito's colours, which most colour-blind readers tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX"
_WIDTH = 7.0  # inches: a page, less its margins
_NAIVE = {"marker": "o", "mfc": "none", "color": "#777777", "ls": "", "ms": 4.5}
_NAIVE_NAME = "the model's labels, uncorrected"


@contextmanager
def _figure(path: Path, height: float, names: Iterable[object]) -> Iterator[Figure]:
    """Gives a figure to draw on, and then saves it.

    `names` are all the user's words that it will show.
    """
    style, lacking = style_for("".join(map(str, names)))
    if lacking and path.suffix.lower() != ".svg":
        raise StanceError(
            f"No font on this machine has {lacking[:8]}, so the figure would show boxes. Install "
            "one, such as Noto Sans CJK, or write .svg, which leaves the letters to its viewer."
        )
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((_WIDTH, height), layout="constrained")
        yield figure
        figure.savefig(path, dpi=300)


def shares_figure(table: pd.DataFrame, by: Sequence[str], estimate: str, path: Path) -> None:
    """A panel for each class, with a row for each group."""
    groups = len(table) // table["stance"].nunique()
    _check_count(groups, _MOST_ROWS, "groups")
    with _figure(
        path, 1.5 + 0.28 * groups, [*by, *table[[*by, "stance"]].to_numpy().flat]
    ) as figure:
        panels = _panels(figure, table)
        for stance, panel in panels.items():
            own = table[table["stance"] == stance]
            _dots(panel, own, [_name(row) for row in own[list(by)].to_numpy()], estimate)
            panel.set(title=stance, xlim=(0, 1), xlabel="share of posts")
            panel.xaxis.set_major_formatter(PercentFormatter(1))
        figure.axes[0].set_ylabel(_name(by, ""))
        figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)


def trends_figure(
    shares: pd.DataFrame,
    straight: pd.DataFrame,
    by: Sequence[str],
    date: str,
    estimate: str,
    notes: Sequence[str],
    path: Path,
) -> None:
    """The bands are those of `straight` if it has any lines, and otherwise each period's own."""
    series = [name for name in by if name != date]
    keys = list(dict.fromkeys(map(tuple, shares[series].to_numpy())))
    _check_count(len(keys), len(_COLOURS), "lines")

    def part(table: pd.DataFrame, key: tuple[str, ...], stance: str) -> pd.DataFrame:
        own = table[(table[series] == list(key)).all(axis=1) & (table["stance"] == stance)]
        return _broken_at_gaps(own.set_index(pd.to_datetime(own[date], format="ISO8601")))

    with _figure(path, 3.4, [date, *map(_name, keys), *shares["stance"]]) as figure:
        for stance, panel in _panels(figure, shares).items():
            for key, colour, marker in zip(keys, _COLOURS, _MARKERS, strict=False):
                own, line = (part(each, key, stance) for each in (shares, straight))
                line = line if len(straight) else own
                panel.fill_between(
                    line.index, line["low"], line["high"], color=colour, alpha=0.15, lw=0
                )
                panel.plot(line["estimate"], color=colour)
                panel.vlines(own.index, own["low"], own["high"], color=colour, alpha=0.4, lw=0.8)
                panel.plot(own["estimate"], color=colour, marker=marker, ms=3.5, ls="")
                panel.plot(own["naive"], color=colour, ls=":", lw=1)
            locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
            panel.xaxis.set_major_locator(locator)
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
            panel.set(title=stance, ylim=(0, 1), xlabel=printable(date))
        figure.axes[0].set_ylabel("share of posts")
        figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
        title = f"Dotted: {_NAIVE_NAME}"
        if len(straight) or shares["estimate"].notna().any():
            solid = f"straight-line trend of the {estimate}" if len(straight) else estimate
            title = f"Solid: {solid}, with 95% band\n{title}"
        title = "\n".join([title, *notes])
        marks = [
            Line2D([], [], color=c, marker=m, ms=3.5)
            for c, m in zip(_COLOURS, _MARKERS, strict=True)
        ]
        names = list(map(_name, keys))
        figure.legend(marks[: len(keys)], names, loc="outside lower center", ncols=4, title=title)


def _broken_at_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """The table in order of date, with an empty row in each long gap so that no line crosses it."""
    table = table.sort_index()
    steps = table.index.to_series().diff()
    after = (
        table.index[steps > max(1.5 * steps.median(), steps.sum() / 5)] if len(table) > 2 else []
    )
    return (
        pd.concat(
            [table, pd.DataFrame(index=[each - pd.Timedelta(1, "s") for each in after])]
        ).sort_index()
        if len(after)
        else table
    )


def coefficients_figure(table: pd.DataFrame, unit: str, estimate: str, path: Path) -> None:
    """A row for each term but the intercept."""
    shown = table[table["term"] != "Intercept"] if len(table) > 1 else table
    with _figure(path, 1.3 + 0.32 * len(shown), [unit, *shown["term"]]) as figure:
        panel = figure.subplots()
        panel.axvline(0, color="#999999", lw=0.8)
        _dots(panel, shown, [_name([readable_term(term)]) for term in shown["term"]], estimate)
        panel.set_xlabel(printable(unit))
        figure.legend(loc="outside lower center", ncols=2)


def models_figure(table: pd.DataFrame, keys: Sequence[str], unit: str, path: Path) -> None:
    """Each model's naive and corrected estimate, for each group or term that `keys` name."""
    if "term" in table and table["term"].nunique() > 1:
        table = table[table["term"] != "Intercept"]
        table = table.assign(term=table["term"].map(readable_term))
    models, names = (
        list(table["model"].unique()),
        list(dict.fromkeys(map(tuple, table[list(keys)].to_numpy()))),
    )
    _check_count(len(names), _MOST_ROWS, "groups")
    colours = [*(_COLOURS[at % (len(_COLOURS) - 1)] for at in range(len(models) - 1)), _COLOURS[-1]]
    words = [unit, *models, *map(_name, names), *table.get("stance", ())]
    with _figure(path, 1.9 + 0.16 * len(names) * (len(models) + 1), words) as figure:
        for stance, panel in _panels(figure, table).items():
            for at, (model, colour) in enumerate(zip(models, colours, strict=True)):
                own = table[(table["model"] == model) & (table.get("stance", "") == stance)]
                places = np.arange(len(own)) + (at - (len(models) - 1) / 2) / (len(models) + 1)
                reach = [own["estimate"] - own["low"], own["high"] - own["estimate"]]
                panel.errorbar(
                    own["estimate"],
                    places,
                    xerr=reach,
                    fmt="o",
                    ms=4,
                    color=colour,
                    label=_name([model]),
                )
                panel.plot(own["naive"], places, **_NAIVE | {"color": colour})
            panel.set_yticks(range(len(names)), list(map(_name, names)))
            panel.set(title=stance, xlabel=printable(unit), ylim=(len(names) - 0.5, -0.5))
            panel.grid(axis="x", color="#e5e5e5")
            if stance:
                panel.set_xlim(0, 1)
                panel.xaxis.set_major_formatter(PercentFormatter(1))
        title = f"Solid: corrected, with 95% interval. Hollow: {_NAIVE_NAME}"
        figure.legend(
            *panel.get_legend_handles_labels(), loc="outside lower center", ncols=4, title=title
        )


def _panels(figure: Figure, table: pd.DataFrame) -> dict[str, Any]:
    """A panel for each of a table's classes, or one if it has none."""
    classes = list(dict.fromkeys(table.get("stance", [""])))
    panels = figure.subplots(1, len(classes), sharex=True, sharey=True, squeeze=False)[0]
    return dict(zip(classes, panels, strict=True))


def _dots(panel: Any, rows: pd.DataFrame, names: Sequence[str], estimate: str) -> None:
    places = np.arange(len(rows))
    if rows["estimate"].notna().any():
        reach = [rows["estimate"] - rows["low"], rows["high"] - rows["estimate"]]
        label = f"{estimate}, with 95% interval"
        style = {"fmt": "o", "color": _COLOURS[0], "ms": 4.5, "capsize": 2}
        panel.errorbar(rows["estimate"], places, xerr=reach, label=label, **style)
    panel.plot(rows["naive"], places + 0.18, label=_NAIVE_NAME, **_NAIVE)
    panel.set_yticks(places, names)
    panel.set_ylim(len(rows) - 0.4, -0.6)
    panel.grid(axis="x", color="#e5e5e5")


def _name(values: Sequence[str], otherwise: str = "all posts") -> str:
    joined = ", ".join(printable(value) or "(blank)" for value in values)
    return textwrap.fill(joined, 32, max_lines=2, placeholder="…") or otherwise


def _check_count(count: int, most: int, what: str) -> None:
    if count > most:
        raise StanceError(f"A figure holds {most} {what}, and --by gives {count}. Write a table.")
