"""Reads folders of lm-eval output into everything that the report shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.reporting.boards import Board, Line, make_boards
from lm_eval_stance.reporting.comparisons import against_first
from lm_eval_stance.reporting.resampling import Comparison, Resampler
from lm_eval_stance.reporting.results.entries import name_entries, name_own_schemes
from lm_eval_stance.reporting.results.files import read_results
from lm_eval_stance.reporting.results.references import baseline_lines
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.results.samples import read_answers
from lm_eval_stance.reporting.results.starters import starter_lines
from lm_eval_stance.reporting.results.submission import EDITED, submitted_answers

# Of the page, shared evenly between the runs. Base64 adds a third.
_ERROR_BYTES = 4_000_000


@dataclass(frozen=True)
class Report:
    """All that a report shows, whatever its format."""

    boards: list[Board]
    resampler: Resampler
    against_first: dict[Line, Comparison]  # each line's test against the first of its board
    skipped: list[str]

    @property
    def runs(self) -> list[tuple[Board, Run]]:
        """Every run once, with its own board."""
        return [(board, run) for board in self.boards for run in board.runs if not run.is_guest]

    def numbered(self, board: Board) -> str:
        """A board's title after its number, since titles may differ only at their ends."""
        return f"{self.boards.index(board) + 1}. {board.title}"


def build_report(folders: Sequence[Path]) -> Report:
    """Reads the results in these folders, and ranks and compares them."""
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
        board.references = [*baseline_lines(board), *starter_lines(board)]
        for column, same_rows in board.columns.items():
            references = [run for line in board.references for run in line.over([column])]
            resampler.add([*(part for run in same_rows for part in run.parts), *references])
    tests = {k: test for board in boards for k, test in against_first(board, resampler).items()}
    return Report(boards, resampler, tests, list(dict.fromkeys(skipped + replaced)))


def _read_samples(same_rows: Sequence[Run], error_bytes: int) -> list[str]:
    """Gives each run its answers, and the scores that those give. Returns what was skipped."""
    shared, skipped = None, []
    # Samples first, since a submission's rows have no text.
    parts = (part for each in same_rows for part in each.parts)
    for run in sorted(parts, key=lambda run: (bool(run.submitted), EDITED in run.caveats)):
        try:
            found = (
                submitted_answers(run.submitted)
                if run.submitted
                else read_answers(run, error_bytes)
            )
            if len(found.labels) != run.rows:
                raise ValueError(f"it has {len(found.labels):,} of {run.rows:,} rows")
            if shared and shared.key != found.rows.key:
                raise ValueError("its rows are not those of other runs with the same settings")
        except FileNotFoundError:  # run without --log_samples
            continue
        except (OSError, ValueError) as error:
            skipped.append(
                f"{run.source if run.submitted else run.samples_file}: {one_line(error)}"
            )
            continue
        shared = shared or found.rows
        run.answers = replace(found, rows=shared)
        run.rescore(run.answers.scores(run.scorer))
    for run in (each for each in same_rows if each.seeds):
        run.answers = run.seeds[0].answers
        run.scores = {name: fmean(each.scores[name] for each in run.seeds) for name in run.scores}
        run.caveats = tuple(dict.fromkeys(c for each in (run, *run.seeds) for c in each.caveats))
    return skipped
