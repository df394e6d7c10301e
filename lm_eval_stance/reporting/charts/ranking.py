"""The leaderboard's scores, with their intervals."""

from functools import partial

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.charts.chart import (
    NARROW,
    Chart,
    mark_of,
    rows_named,
    titled,
    wrapped,
)
from lm_eval_stance.reporting.results.runs import Entry

_ALL_UP_TO, _MOST_MODELS = 15, 25


def ranking_chart(report: Report, board: Board) -> Chart:
    title = f"Macro-F1 {rows_named(board, board.averaged)}"
    lines = board.contenders
    if len(board.ranked) > _ALL_UP_TO:
        best: dict[Entry, Line] = {}
        for line in board.ranked:
            best.setdefault(line.first.entry, line)
        chosen = list(best.values())[:_MOST_MODELS]
        lines = [line for line in lines if line in chosen or line.is_yardstick]
        which = f"the first {_MOST_MODELS} models" if len(best) > len(chosen) else "each model"
        title += f": the best scheme of {which}"
    return Chart(title, partial(_draw, report, board, lines, title))


def _draw(report: Report, board: Board, lines: list[Line], title: str, width: float) -> Figure:
    # A phone has no room beside the marks, so there each name goes above its own.
    is_narrow = width <= NARROW
    names = [wrapped(line.name, width - 0.3 if is_narrow else 3.4) for line in lines]
    steps = [0.2 + 0.15 * len(name.splitlines()) if is_narrow else 0.34 for name in names]
    figure = Figure((width, sum(steps) + (1.9 if is_narrow else 1.3)), layout="constrained")
    axes, places, has_behind = figure.subplots(), [], False
    for at, (line, name) in enumerate(zip(lines, names, strict=True)):
        places.append(place := sum(steps[: at + 1]) - (0.1 if is_narrow else 0.17))
        found, mark = report.resampler.estimate(line.over(board.averaged)), mark_of(line.first.kind)
        test = report.against_first.get(line)
        if test and test.outcome == "behind":
            mark["markerfacecolor"], has_behind = "white", True
        if found.low is not None and found.high is not None:
            axes.hlines(place, found.low, found.high, colors=mark["color"])
        axes.plot(found.value, place, **mark)
        by_row = axes.get_yaxis_transform()
        axes.text(1.01, place, f"{found.value:.3f}", transform=by_row, va="center")
        if is_narrow:
            axes.text(0, place - 0.07, name, transform=by_row, va="bottom", in_layout=False)
    axes.set_yticks([] if is_narrow else places, [] if is_narrow else names)
    axes.set(ylim=(sum(steps), 0), xlabel="macro-F1, with its 95% interval", ylabel="model")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x" if is_narrow else "both", color="#e8e8e8")
    axes.set_axisbelow(True)
    keys = {line.first.kind: Line2D([], [], **mark_of(line.first.kind)) for line in lines}
    if has_behind:
        keys["hollow: behind first"] = Line2D([], [], color="black", marker="o", mfc="white", ls="")
    columns = 2 if is_narrow else 4
    spacing = {"handletextpad": 0.1, "columnspacing": 0.6}
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=columns, **spacing)
    titled(figure, title)
    return figure
