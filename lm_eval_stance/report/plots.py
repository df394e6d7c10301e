"""The page's figures, as SVG."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.report.boards import Board
from lm_eval_stance.report.build import Report
from lm_eval_stance.report.leaderboard import reference_lines, reference_mean
from lm_eval_stance.report.runs import Run
from lm_eval_stance.report.tables import starred

MOST_PLOTTED = 25
_BLUE, _GREY = "#1f5fa8", "#8a8f98"


@contextmanager
def _drawing() -> Iterator[None]:
    with (
        # Without parse_math, dollar signs in a name would be read as a formula.
        rc_context({"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text
        yield


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "stance"}):
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
    return buffer.getvalue()


def _wrapped(label: str, width: int) -> str:
    """In two lines at most, keeping the end, where names differ."""
    label = printable(label)
    if len(label) > 2 * width:
        label = f"{label[: width // 2]}…{label[-(3 * width // 2 - 1) :]}"
    lines = textwrap.wrap(label, width)
    return "\n".join(lines if len(lines) < 3 else [label[:width], label[width:]])


@_drawing()
def ranking(report: Report, board: Board) -> bytes:
    lines = board.ranked[:MOST_PLOTTED]
    figure = Figure((6.5, 0.6 + 0.34 * len(lines)))
    axes = figure.add_axes((0, 0, 1, 1))
    leader = lines[0].over(board.averaged)
    for place, line in enumerate(lines):
        runs = line.over(board.averaged)
        found, test = report.resampler.estimate(runs), report.comparisons[board].of(runs, leader)
        colour = _BLUE if place == 0 or (test and test.outcome != "behind") else _GREY
        if found.low is not None and found.high is not None:
            axes.hlines(place, found.low, found.high, colors=colour)
        axes.plot(found.value, place, "o", color=colour)
    styles = (":", "--", "-.", (0, (8, 4)))
    for (name, scores), style in zip(reference_lines(report, board).items(), styles, strict=False):
        if (mean := reference_mean(board, scores)) is not None:
            axes.axvline(mean, linestyle=style, color="#b4572b", linewidth=1, label=name)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    labels = [_wrapped(f"{line.first.label}, {line.first.variant}", 64) for line in lines]
    axes.set_yticks(range(len(lines)), labels)
    axes.set(ylim=(len(lines) - 0.4, -0.6), xlabel="macro-F1 and its 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)


@_drawing()
def heat_maps(board: Board, value: Callable[[Run], float | None], digits: int = 2) -> bytes | None:
    """Models by schemes, for each dataset and for their mean, on one colour scale."""
    labels = sorted({run.label for run in board.runs})
    variants = [v for _, v in sorted({(run.variant_order, run.variant) for run in board.runs})]
    panels: dict[str, tuple[str, ...]] = {name: (name,) for name in board.columns}
    if len(board.averaged) > 1:
        panels = {f"mean of {len(board.averaged)} datasets": board.averaged} | panels

    values = np.full((len(panels), len(labels), len(variants)), np.nan)
    texts = np.full(values.shape, "missing", dtype=object)
    for panel, columns in enumerate(panels.values()):
        for line in board.lines:
            if runs := line.over(columns):
                at = panel, labels.index(line.first.label), variants.index(line.first.variant)
                known = [each for each in map(value, runs) if each is not None]
                texts[at] = "n/a"
                if len(known) == len(runs):
                    values[at] = fmean(known)
                    texts[at] = starred(f"{values[at]:.{digits}f}", runs)
    if np.isnan(values).all():
        return None

    low, high = np.nanmin(values), np.nanmax(values)
    shades = (values - low) / (high - low) if high > low else values * 0 + 0.3
    across = min(len(panels), max(1, 15 // len(variants)))
    down = math.ceil(len(panels) / across)
    width, height, gap = max(0.62 * len(variants), 1.3), 0.36 * len(labels), 1.25
    figure = Figure((across * (width + 0.2), down * (height + gap)))
    colours = colormaps["Blues"].with_extremes(bad="#f1f1f1")
    for panel, title in enumerate(panels):
        row, column = divmod(panel, across)
        box = (column * (width + 0.2), (down - row - 1) * (height + gap), width, height)
        left, bottom, wide, tall = np.array(box) / np.tile(figure.get_size_inches(), 2)
        axes = figure.add_axes((left, bottom, wide, tall), frameon=False)
        axes.pcolormesh(shades[panel], cmap=colours, vmin=-0.15, vmax=1.15, edgecolors="white")
        for (y, x), text in np.ndenumerate(texts[panel]):
            shade = shades[panel, y, x]
            ink = _GREY if np.isnan(shade) else "white" if shade > 0.65 else "black"
            size = 7.5 if np.isnan(shade) else 9
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=ink, size=size)
        axes.set_title(printable(title), y=1)
        names = list(map(printable, variants))
        axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=35, ha="right")
        shown = [_wrapped(label, 44) for label in labels] if column == 0 else []
        axes.set_yticks(np.arange(len(shown)) + 0.5, shown)
        axes.tick_params(length=0)
        axes.invert_yaxis()
    return _svg(figure)
