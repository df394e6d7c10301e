"""The starters: models whose answers on the quick suite ship with the package.

They give a first score something to stand beside, and take no rank from the user's own runs.
"""

from dataclasses import replace
from pathlib import Path

from lm_eval_stance.reporting.boards import QUICK_SUITE, Board, Line, make_boards
from lm_eval_stance.reporting.results.entries import name_entries
from lm_eval_stance.reporting.results.files import read_results
from lm_eval_stance.reporting.results.submission import submitted_answers

STARTERS = Path(__file__).parents[1] / "starters"
_SHIPPED = "a starter, which ships with lm_eval_stance"


def starter_lines(board: Board) -> list[Line]:
    """The starters that share a board's rows, task version and wording, less any that it has."""
    if not board.title.startswith(QUICK_SUITE):
        return []
    runs, _ = read_results([STARTERS])
    name_entries(runs)
    own = {(line.first.label, line.first.variant) for line in board.lines}
    lines = []
    for shipped in (line for each in make_boards(runs)[0] for line in each.lines):
        line = Line()
        for column, same_rows in board.columns.items():
            run, beside = shipped.runs.get(same_rows[0].dataset), same_rows[0]
            if run and run.submitted and run.conditions == beside.conditions:
                answers = submitted_answers(run.submitted)
                rows = next((each.answers.rows for each in same_rows if each.answers), answers.rows)
                if rows.key == answers.rows.key:
                    answers = replace(answers, rows=rows)
                    line.runs[column] = replace(run, answers=answers, reference=_SHIPPED)
        if line.runs and (line.first.label, line.first.variant) not in own:
            lines.append(line)
    return lines
