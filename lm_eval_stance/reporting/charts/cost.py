"""Macro-F1 against time or tokens."""

from functools import partial

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.charts.chart import Chart, mark_of, titled, wrapped
from lm_eval_stance.reporting.tables.cost import TIME, TOKENS, Cost, hardware
from lm_eval_stance.reporting.tables.leaderboard import ranks

_MOST_NAMED = 8


def cost_charts(report: Report, board: Board) -> list[Chart]:
    return [
        Chart(_title(cost), partial(_draw, report, board, cost))
        for cost in (TIME, TOKENS)
        if len(cost.by_line(board)) > 1
    ]


def _title(cost: Cost) -> str:
    return f"Macro-F1 against {cost.name}"


def _draw(report: Report, board: Board, cost: Cost, width: float) -> Figure:
    amounts, places = cost.by_line(board), ranks(board)
    frontier: list[Line] = []  # each is cheaper than every better line
    for line, amount in amounts.items():
        if not frontier or amount < amounts[frontier[-1]]:
            frontier.append(line)
    named = list(amounts) if len(amounts) <= _MOST_NAMED else frontier[:_MOST_NAMED]
    names = []
    for line in named:
        machine = f" ({hardware(board, line)})" if cost is TIME else ""
        names.append(wrapped(f"{places[line]}. {line.first.name}{machine}", width - 0.6, 3))
    keys = [Line2D([], [], **mark_of(line.first.kind)) for line in named]
    names.append("nothing cheaper scores higher")
    legend_height = sum(0.05 + 0.15 * len(name.splitlines()) for name in names)
    figure = Figure((width, 3.3 + legend_height), layout="constrained")
    axes = figure.subplots()
    for line, amount in amounts.items():
        found, mark = report.resampler.estimate(line.over(board.averaged)), mark_of(line.first.kind)
        mark["alpha"] = 1 if line in named else 0.35
        if found.low is not None and found.high is not None:
            axes.vlines(amount, found.low, found.high, colors=mark["color"], alpha=mark["alpha"])
        axes.plot(amount, found.value, **mark)
        if line in named:
            axes.annotate(places[line], (amount, found.value), (5, 3), textcoords="offset points")
    corners = [amounts[line] for line in frontier], [board.score(line) for line in frontier]
    keys += axes.step(*corners, where="pre", color="#999999", linestyle=":", zorder=0)
    axes.set(xscale="log", xlabel=f"{cost.unit} (log scale)", ylabel="macro-F1, with 95% interval")
    # At least one whole power of ten, so that the scale always has two numbers.
    axes.set_xlim(min(amounts.values()) / 10, max(amounts.values()) * 10)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.locator_params(axis="x", numticks=int(width) + 1)
    axes.grid(color="#e8e8e8")
    figure.legend(keys, names, loc="outside lower left", handletextpad=0.3)
    titled(figure, _title(cost))
    return figure
