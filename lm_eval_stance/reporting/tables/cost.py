"""Quality against the time or tokens that it took."""

from collections.abc import Callable
from dataclasses import dataclass

from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.tables.leaderboard import ranks
from lm_eval_stance.reporting.tables.text import TextTable, interval


@dataclass(frozen=True)
class Cost:
    """A measure of what runs cost, such as time or tokens."""

    name: str
    unit: str
    of_run: Callable[[Run], float | None]

    def by_line(self, board: Board) -> dict[Line, float]:
        """The cost of each ranked line whose runs all record it, best first."""
        found = {}
        for line in board.ranked:
            runs = line.over(board.averaged)
            known = [each for each in map(self.of_run, runs) if each]
            if len(known) == len(runs):
                found[line] = 1000 * sum(known) / sum(run.rows for run in runs)
        return found


TIME = Cost("time", "seconds for 1,000 rows", lambda r: r.timing.seconds if r.timing else None)
TOKENS = Cost("tokens", "tokens for 1,000 rows", lambda run: run.tokens)


def hardware(board: Board, line: Line) -> str:
    """What a line's timed runs ran on."""
    timings = filter(None, (run.timing for run in line.over(board.averaged)))
    return "; ".join(dict.fromkeys(timing.hardware for timing in timings))


def cost_table(report: Report, board: Board) -> TextTable:
    seconds, tokens, places = TIME.by_line(board), TOKENS.by_line(board), ranks(board)
    rows = []
    for line in board.ranked:
        if line in seconds or line in tokens:
            score = interval(report.resampler.estimate(line.over(board.averaged)))
            costs = [_amount(each[line]) if line in each else "" for each in (seconds, tokens)]
            names = [places[line], line.first.label, line.first.variant]
            rows.append([*names, score, *costs, hardware(board, line)])
    headers = ["rank", "model", "scheme", "macro-F1 [95%]", TIME.unit, TOKENS.unit, "timed on"]
    notes = [
        "Time leaves out loading or fitting the model, and depends on the machine and its load. "
        "Tokens are a server's own count, in and out."
    ]
    if len(rows) < len(board.ranked):
        notes.append("A line is left out if it records neither. Only stance sweep records time.")
    return TextTable("Quality against cost", headers, rows, notes).without_empty_columns()


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
