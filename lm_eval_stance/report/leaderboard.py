"""A board as a ranked table, with its reference lines."""

from collections import Counter
from statistics import fmean

from lm_eval_stance.predictors.baselines import SCHEME as BASELINE
from lm_eval_stance.report import paper, references
from lm_eval_stance.report.boards import Board, Line
from lm_eval_stance.report.build import Report
from lm_eval_stance.report.tables import MISSING, NO_SAMPLES, Table, interval, starred, verdict

_FEW_VALID = 0.5


def leaderboard(report: Report, board: Board) -> Table:
    # With one column, the mean is that column.
    columns = list(board.columns) if len(board.columns) > 1 else []
    rows, rank, previous = [], 0, None
    for place, line in enumerate(board.ranked, 1):
        value = report.resampler.estimate(line.over(board.averaged)).value
        rank, previous = rank if value == previous else place, value
        rows.append(_row(report, board, line, str(rank), columns))
    ranked = set(board.ranked)
    rows += [_row(report, board, line, "", columns) for line in board.lines if line not in ranked]
    for name, scores in reference_lines(report, board).items():
        mean = reference_mean(board, scores)
        cells = [f"{scores[column]:.3f}" if column in scores else MISSING for column in columns]
        note = "supervised; not comparable" if name == paper.BASELINE else "reference"
        rows.append(
            ["", name, "", MISSING if mean is None else f"{mean:.3f}", "", *cells, "", note]
        )

    sizes = ", ".join(f"{name} {runs[0].rows:,}" for name, runs in board.columns.items())
    notes = [f"Rows: {sizes}."]
    if columns:
        notes.append(
            f"Ranked on {', '.join(board.averaged)}, unweighted. A line that lacks one has no rank."
        )
    if any(run.caveats for run in board.runs):
        notes.append("* Not ranked, for the reason in its notes.")
    if any("†" in row[3] for row in rows):
        notes.append(NO_SAMPLES)
    if (tests := len(report.comparisons[board])) > 1:
        notes.append(f"p is corrected for this board's {tests:,} tests, by Holm's method.")
    notes.append(_fitted_on(report, board))
    headers = ["rank", "model", "scheme", "macro-F1 [95%]", "against first", *columns]
    return Table(board.title, [*headers, "valid", "notes"], rows, notes).without_empty_columns()


def reference_lines(report: Report, board: Board) -> dict[str, dict[str, float]]:
    """Macro-F1 by name, then column."""
    found = {column: report.references[board, column] for column in board.columns}
    ranked = {line.first.entry.model for line in board.ranked if line.first.scheme == BASELINE}
    lines = {
        title: {column: each.macro_f1[name] for column, each in found.items() if each}
        for name, title in references.TITLES.items()
        if name not in ranked
    }
    published = paper.figures()["baselines_table_2"]
    lines[paper.BASELINE] = {name: published[name] for name in board.columns if name in published}
    return {name: scores for name, scores in lines.items() if scores}


def reference_mean(board: Board, scores: dict[str, float]) -> float | None:
    complete = all(column in scores for column in board.averaged)
    return fmean(scores[column] for column in board.averaged) if complete else None


def _row(report: Report, board: Board, line: Line, rank: str, columns: list[str]) -> list[str]:
    runs, mean, against = line.over(board.averaged), MISSING, ""
    if runs:
        mean = starred(interval(report.resampler.estimate(runs)), runs)
    if rank and line is not board.ranked[0]:
        against = verdict(report.comparisons[board].of(runs, board.ranked[0].over(board.averaged)))
    cells = [
        starred(f"{run.scores['macro_f1']:.3f}", [run]) if run else MISSING
        for run in map(line.runs.get, columns)
    ]
    own = list(line.runs.values())
    notes = list(dict.fromkeys(caveat for run in own for caveat in run.caveats))
    if any(run.scores["valid_rate"] < _FEW_VALID for run in own):
        notes.append("mostly unreadable answers")
    if shortened := sum(run.shortened_rows for run in own):
        notes.append(f"{shortened:,} rows shortened")
    gaps = sum((Counter(run.gaps) for run in own), Counter[str]())
    notes += [f"{count:,} rows {status}" for status, count in sorted(gaps.items())]
    notes += dict.fromkeys(remark for run in own for remark in run.remarks)
    valid = f"{fmean(run.scores['valid_rate'] for run in runs or own):.3f}"
    first = line.first
    return [rank, first.label, first.variant, mean, against, *cells, valid, "; ".join(notes)]


def _fitted_on(report: Report, board: Board) -> str:
    found = {column: report.references[board, column] for column in board.columns}
    sources = [
        f"{column}, {each.fitted_on}" if each else f"{column}, none (no samples or data here)"
        for column, each in found.items()
    ]
    return f"References: {'; '.join(sources)}."
