"""Reads folders of lm-eval output into everything that the report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.report.boards import Board, make_boards
from lm_eval_stance.report.comparisons import Comparisons
from lm_eval_stance.report.entries import name_entries, name_own_schemes
from lm_eval_stance.report.references import reference_lines
from lm_eval_stance.report.resampling import Resampler
from lm_eval_stance.report.results import read_results
from lm_eval_stance.report.runs import Run
from lm_eval_stance.report.samples import read_answers

# Of the page, shared evenly between the runs. Base64 adds a third.
_ERROR_BYTES = 4_000_000


@dataclass(frozen=True)
class Report:
    boards: list[Board]
    resampler: Resampler
    comparisons: dict[Board, Comparisons]
    skipped: list[str]


def build_report(folders: Sequence[Path]) -> Report:
    runs, skipped = read_results(folders)
    if not runs:
        why = f" Skipped {one_line(Exception(skipped[0]))}." if skipped else ""
        raise StanceError(f"No stance results in {', '.join(map(str, folders))}.{why}")
    name_entries(runs)
    name_own_schemes(runs)
    boards, replaced = make_boards(runs)
    error_bytes = _ERROR_BYTES // sum(len(board.runs) for board in boards)
    resampler = Resampler()
    for board in boards:
        for same_rows in board.columns.values():
            skipped += _read_samples(same_rows, error_bytes)
        board.references = reference_lines(board)
        for column, same_rows in board.columns.items():
            references = [run for line in board.references for run in line.over([column])]
            resampler.add([*same_rows, *references])
    comparisons = {board: Comparisons(board, resampler) for board in boards}
    return Report(boards, resampler, comparisons, list(dict.fromkeys(skipped + replaced)))


def _read_samples(same_rows: Sequence[Run], error_bytes: int) -> list[str]:
    rows, skipped = None, []
    for run in same_rows:
        try:
            run.answers = read_answers(run, rows, error_bytes)
            rows = run.answers.rows
        except FileNotFoundError:  # run without --log_samples
            continue
        except (OSError, ValueError) as error:
            skipped.append(f"{run.samples_file}: {one_line(error)}")
    return skipped
