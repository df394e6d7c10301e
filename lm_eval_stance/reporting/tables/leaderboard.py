"""A board as a ranked table, and its scores on each dataset."""

from collections import Counter
from statistics import fmean, stdev

from lm_eval_stance.reporting.boards import PART_OF_THE_SUITE, Board, Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.doubts import doubts
from lm_eval_stance.reporting.results.runs import BASELINE
from lm_eval_stance.reporting.tables.text import (
    MISSING,
    NO_SAMPLES,
    NOT_RANKED,
    TextTable,
    counted,
    interval,
    starred,
    verdict,
)


def leaderboard(report: Report, board: Board) -> TextTable:
    rows = [_row(report, board, line, rank) for line, rank in ranks(board).items()]
    sizes = ", ".join(f"{name} {runs[0].rows:,}" for name, runs in board.columns.items())
    notes = [f"Rows: {sizes}."]
    if len(board.columns) > 1:
        notes.append(
            f"Ranked on {', '.join(board.averaged)}, unweighted. A line that lacks one has no rank."
        )
    if any(run.caveats for run in board.runs):
        notes.append(NOT_RANKED)
    if any("†" in row[3] for row in rows):
        notes.append(NO_SAMPLES)
    if any(line in report.against_first for line in board.contenders):
        notes.append(
            "p asks whether the first is ahead of the other models, and is corrected for their "
            "number by Holm's method. The baselines are a question apart"
            + (", as are the starters." if any(e.is_starter for e in board.references) else ".")
        )
    if any(line.is_starter for line in board.references):
        notes.append("A starter is a model whose answers ship with this package. It has no rank.")
    if board is report.boards[0]:
        notes.append(
            "A model counts as zero-shot unless its record or its user says that it trained on the "
            "dataset. Public datasets may be in any model's pre-training."
        )
    for line in [each for each in board.references if not each.is_starter][:1]:
        fitted = {column: run.reference for column, run in line.runs.items()}
        sources = (f"{c}, {fitted.get(c, 'none (no samples)')}" for c in board.columns)
        notes.append(f"References: {'; '.join(sources)}.")
    headers = ["rank", "model", "scheme", "macro-F1 [95%]", "against first", "valid", "notes"]
    return TextTable("Leaderboard", headers, rows, notes).without_empty_columns()


def dataset_table(board: Board) -> TextTable:
    """Each line's score on each dataset, or no rows where the leaderboard already shows them."""
    rows = []
    for line in ranks(board) if len(board.columns) > 1 else ():
        cells = [
            starred(f"{run.scores['macro_f1']:.3f}", [run]) if run else MISSING
            for run in map(line.runs.get, board.columns)
        ]
        rows.append([line.label, line.first.variant, *cells])
    notes = [NOT_RANKED] if any(run.caveats for run in board.runs) else []
    return TextTable("Macro-F1 by dataset", ["model", "scheme", *board.columns], rows, notes)


def ranks(board: Board) -> dict[Line, str]:
    """Every line, in the leaderboard's order. Equal scores share a rank."""
    first_with: dict[float, int] = {}
    found = {
        line: str(first_with.setdefault(board.score(line), place))
        for place, line in enumerate(board.ranked, 1)
    }
    in_order = [*board.contenders, *board.lines, *board.references]
    return {line: found.get(line, "") for line in in_order}


def _row(report: Report, board: Board, line: Line, rank: str) -> list[str]:
    runs, mean, against = line.over(board.averaged), MISSING, ""
    if runs and PART_OF_THE_SUITE not in runs[0].caveats:
        mean = starred(interval(report.resampler.estimate(runs)), runs)
    if board.ranked and line is not board.ranked[0] and (rank or (runs and line.is_reference)):
        against = verdict(report.against_first.get(line))
    valid = f"{fmean(run.scores['valid_rate'] for run in runs or line.runs.values()):.3f}"
    return [rank, line.first.label, line.first.variant, mean, against, valid, _notes(line)]


def _notes(line: Line) -> str:
    if line.is_reference:
        return "starter" if line.is_starter else "reference"
    runs = line.runs.values()
    notes = [note for run in runs for note in (*run.caveats, *doubts(run), *run.remarks)]
    if not all(run.answers for run in runs):
        notes.append("not recomputed, for want of answers")
    for run in (each for each in runs if each.seeds):
        scores, where = [each.scores["macro_f1"] for each in run.seeds], f" on {run.dataset}"
        spread = f"SD {stdev(scores):.3f}, {min(scores):.3f} to {max(scores):.3f}"
        notes.append(f"mean of {len(scores)} seeds{where if len(runs) > 1 else ''} ({spread})")
    if names := line.first.kind != BASELINE and line.first.training.trained_on:
        notes.append(f"trained on {', '.join(names)}")
    if asked := sum(run.follow_up_rows for run in runs):
        notes.append(f"{counted(asked, 'row')} asked again")
    if shortened := sum(run.shortened_rows for run in runs):
        notes.append(f"{counted(shortened, 'row')} shortened")
    gaps = sum((Counter(run.gaps) for run in runs), Counter[str]())
    notes += [f"{counted(count, 'row')} {status}" for status, count in sorted(gaps.items())]
    return "; ".join(dict.fromkeys(notes))
