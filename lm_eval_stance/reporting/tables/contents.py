"""Which tables a report has, in order. Every output shows the same ones."""

from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.tables import analyses, answer_length, robustness
from lm_eval_stance.reporting.tables.cost import cost_table
from lm_eval_stance.reporting.tables.leaderboard import dataset_table, leaderboard
from lm_eval_stance.reporting.tables.paper import paper_table
from lm_eval_stance.reporting.tables.text import TextTable


def board_tables(report: Report, board: Board) -> dict[str, TextTable]:
    """A board's tables, by a name that a link can use. Those with no rows are left out."""
    return _filled(
        leaderboard=leaderboard(report, board),
        datasets=dataset_table(board),
        adapters=analyses.adapter_table(report, board),
        languages=robustness.language_table(report, board),
        probes=robustness.probe_table(board),
        cost=cost_table(report, board),
        schemes=analyses.scheme_table(report, board),
    )


def answer_tables(board: Board) -> dict[str, TextTable]:
    """The tables on the form of the answers, which only the page shows."""
    return _filled(length=answer_length.length_table(board), form=answer_length.tree_table(board))


def shared_tables(report: Report) -> dict[str, TextTable]:
    """The tables that reach across boards."""
    return _filled(wordings=robustness.wording_table(report), paper=paper_table(report))


def _filled(**tables: TextTable) -> dict[str, TextTable]:
    return {name: table for name, table in tables.items() if table.rows}
