"""Prompted models by their schemes: a figure for each dataset, and for their mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.charts.chart import NARROW, Chart, rows_named, titled, wrapped
from lm_eval_stance.reporting.results.runs import PROMPTED, Run
from lm_eval_stance.reporting.tables import analyses
from lm_eval_stance.reporting.tables.text import starred

MEASURES: dict[str, Callable[[Run], float | None]] = {
    "Macro-F1": lambda run: run.scores["macro_f1"],
    "Share of valid answers": lambda run: run.scores["valid_rate"],
    "Macro-F1 on valid answers only": partial(analyses.on_valid_answers, metric="macro_f1"),
    "Accuracy on valid answers only": partial(analyses.on_valid_answers, metric="acc"),
    "Mean words in an answer": analyses.mean_words,
}
_CELL_WIDTH, _CELL_HEIGHT, _NAME_HEIGHT = 0.42, 0.24, 0.2  # inches
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.3, 0.05, 0.6, 0.85


@dataclass(frozen=True)
class _Grid:
    models: list[str]
    schemes: list[str]
    values: NDArray[np.float64]
    texts: dict[tuple[int, int], str]  # a run that was not made has none


def heat_maps(board: Board, measure: str) -> list[Chart]:
    """A board's heat maps, on one colour scale.

    There are none with one scheme, which the leaderboard shows.
    """
    panels: list[tuple[str, ...]] = [(name,) for name in board.columns]
    if len(board.averaged) > 1:
        panels.insert(0, board.averaged)
    grids = {columns: _grid(board, columns, MEASURES[measure]) for columns in panels}
    grids = {c: g for c, g in grids.items() if g.schemes[1:] and not np.isnan(g.values).all()}
    if not grids:
        return []
    known = np.concatenate([grid.values[~np.isnan(grid.values)] for grid in grids.values()])
    scale = Normalize(min(known.min(), max(known.max() - 0.1, 0)), max(known.max(), 0.1))
    charts = []
    for columns, grid in grids.items():
        title = f"{measure} {rows_named(board, columns)}"
        width = max(NARROW, _LEFT + _RIGHT + _CELL_WIDTH * len(grid.schemes))
        charts.append(Chart(title, partial(_draw, grid, scale, measure, title), width))
    return charts


def _grid(board: Board, columns: tuple[str, ...], value: Callable[[Run], float | None]) -> _Grid:
    lines = [line for line in board.lines if line.first.kind == PROMPTED and line.over(columns)]
    models = sorted({line.first.label for line in lines})
    in_order = sorted({(line.first.variant_order, line.first.variant) for line in lines})
    schemes = [variant for _, variant in in_order]
    values, texts = np.full((len(models), len(schemes)), np.nan), {}
    for line in lines:
        at = models.index(line.first.label), schemes.index(line.first.variant)
        runs = line.over(columns)
        known = [each for each in map(value, runs) if each is not None]
        texts[at] = "n/a"
        if len(known) == len(runs):
            values[at] = mean = fmean(known)
            texts[at] = starred(f"{mean:.2f}" if mean < 10 else f"{mean:.0f}", runs)
    return _Grid(models, schemes, values, texts)


def _draw(grid: _Grid, scale: Normalize, measure: str, title: str, width: float) -> Figure:
    """Draws one heat map.

    Each model's name stands above its cells, so that one drawing fits a phone and a page.
    """
    schemes = [wrapped(name, 1.3) for name in grid.schemes]
    longest = max(len(part) for name in schemes for part in name.splitlines())
    bottom, step = _BOTTOM + 0.07 * longest, _CELL_HEIGHT + _NAME_HEIGHT
    inner = width - _LEFT - _RIGHT, step * len(grid.models)
    height = bottom + inner[1] + _TOP
    figure = Figure((width, height))
    box = _LEFT / width, bottom / height, inner[0] / width, inner[1] / height
    axes = figure.add_axes(box, frameon=False)
    # Each row of cells lies under an empty one, which holds the name.
    cells = np.full((2 * len(grid.models), len(schemes)), np.nan)
    cells[1::2] = grid.values
    edges = np.cumsum([0, *[_NAME_HEIGHT, _CELL_HEIGHT] * len(grid.models)])
    places = np.arange(len(schemes) + 1)
    mesh = axes.pcolormesh(places, edges, cells, cmap=colormaps["Blues"], norm=scale)
    for row, model in enumerate(grid.models):
        axes.text(0, row * step + _NAME_HEIGHT - 0.02, wrapped(model, inner[0], 1), va="bottom")
    for (row, column), text in grid.texts.items():
        ink = "white" if scale(grid.values[row, column]) > 0.6 else "black"
        middle = column + 0.5, (row + 1) * step - _CELL_HEIGHT / 2
        axes.text(*middle, text, ha="center", va="center_baseline", color=ink)
    axes.set_xticks(places[:-1] + 0.5, schemes, rotation=90)
    axes.set(yticks=[], ylim=(inner[1], 0), xlabel="scheme", ylabel="model")
    axes.tick_params(length=0)
    bar = figure.add_axes((0.2, 0.42 / height, 0.6, 0.09 / height))
    figure.colorbar(mesh, bar, orientation="horizontal", ticks=MaxNLocator(4), label=measure)
    titled(figure, title)
    return figure
