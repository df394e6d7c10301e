"""A board's figures, and the files that a folder of them holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.charts.chart import Chart
from lm_eval_stance.reporting.charts.cost import cost_charts
from lm_eval_stance.reporting.charts.heat_maps import MEASURES, heat_maps
from lm_eval_stance.reporting.charts.ranking import ranking_chart

_FORMATS = ("pdf", "png", "svg")


@dataclass(frozen=True)
class BoardCharts:
    """The charts of one board."""

    ranking: list[Chart]  # none if no run is ranked
    cost: list[Chart]
    heat_maps: dict[str, list[Chart]]  # by measure

    @classmethod
    def of(cls, report: Report, board: Board) -> Self:
        return cls(
            [ranking_chart(report, board)] if board.ranked else [],
            cost_charts(report, board),
            {measure: maps for measure in MEASURES if (maps := heat_maps(board, measure))},
        )


def chart_files(report: Report) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    for number, board in enumerate(report.boards, 1):
        charts = BoardCharts.of(report, board)
        named = {"ranking": charts.ranking[0]} if charts.ranking else {}
        named |= {_file_name(chart.title): chart for chart in charts.cost}
        for maps in charts.heat_maps.values():
            named |= {f"schemes-{_file_name(chart.title)}": chart for chart in maps}
        prefix = f"board-{number}-" if report.boards[1:] else ""
        names = "".join([*board.columns, *(run.name for run in board.runs)])
        for name, chart in named.items():
            for form in _FORMATS:
                yield f"{prefix}{name}.{form}", chart.saved(form, names=names)


def _file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower().replace(",", ""))[:150].strip("-")
