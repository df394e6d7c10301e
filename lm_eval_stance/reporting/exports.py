"""The report as terminal text, Markdown, LaTeX and CSV, and the choice of format by a name."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import escape_markdown, guard_formula, printable
from lm_eval_stance.core.files import check_writable_folder, replacing, writing
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.findings import findings
from lm_eval_stance.reporting.results import submission
from lm_eval_stance.reporting.results.runs import BASELINE, Run
from lm_eval_stance.reporting.tables import analyses
from lm_eval_stance.reporting.tables.contents import board_tables, shared_tables
from lm_eval_stance.reporting.tables.text import TextTable
from lm_eval_stance.tables import latex
from lm_eval_stance.tables.table import check_replaceable


def as_text(report: Report) -> str:
    """The findings come last, where a terminal leaves them in sight."""
    parts = []
    for title, table in _tables(report):
        head, *rows = (list(map(printable, row)) for row in (table.headers, *table.rows))
        body = tabulate(rows, head, disable_numparse=True)
        parts += [printable(title), body, "\n".join(map(printable, table.notes))]
    for title, sentences in _findings(report):
        parts += [printable(title), "\n".join(f"- {printable(each)}" for each in sentences)]
    return "\n\n".join(filter(None, parts))


def as_markdown(report: Report) -> str:
    parts = []
    for title, sentences in _findings(report):
        items = "\n".join(f"- {escape_markdown(each)}" for each in sentences)
        parts += [f"## {escape_markdown(title)}", items]
    for title, table in _tables(report):
        parts += [f"## {escape_markdown(title)}", table.markdown()]
    return "\n\n".join(parts) + "\n"


def as_latex(report: Report) -> str:
    return latex.in_turn(
        [each for title, own in _tables(report) for each in own.latex_floats(title)]
    )


def csv_rows(report: Report) -> list[dict[str, object]]:
    """One row a run or reference, with the figures in full."""
    rows = [_csv_row(report, board, run) for board, run in report.runs]
    for board in report.boards:
        references = (run for line in board.references for run in line.runs.values())
        rows += [_csv_row(report, board, run) for run in references]
    return rows


def as_csv(report: Report) -> str:
    rows, text = csv_rows(report), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: guard_formula(v) if isinstance(v, str) else v for k, v in row.items()})
    return text.getvalue()


def as_page(report: Report) -> str:
    """The report as one HTML file."""
    from lm_eval_stance.reporting.page import render_page  # matplotlib is slow to import

    return render_page(report)


def as_submission(report: Report) -> str:
    return submission.submission_text(part for _, run in report.runs for part in run.parts)


_FORMATS = {
    ".json": as_submission,
    ".html": as_page,
    ".md": as_markdown,
    ".tex": as_latex,
    ".csv": as_csv,
}


# How each format's file starts, by which an earlier report is told from someone's work.
_OURS = {
    ".json": rb'\{"stance_submission": ',
    ".html": rb'(?is)<!doctype html>.*?<title>Stance[^<]*</title>.*id="data"',
    ".md": rb"(?s)## (Findings|.*?; task version ).*\| +macro-F1",
    ".tex": rb"\\begin\{table\}\s+\\centering\\small\s+\\caption\{[^\n]*; task version ",
    ".csv": rb"board,entry,model,adapter,dataset,scheme,[^\n]*,(tokens|wording_hash|seeds)\r?\n",
}
_OUR_FIGURE = rb"(?s).*stance report"


def check_output(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() in _FORMATS:
        _check_replaceable(path, _OURS[path.suffix.lower()], overwrite=overwrite)
    elif not path.suffix or path.is_dir():
        check_writable_folder(path)
    else:
        raise StanceError(
            f"Cannot write {path}: the name must end in {', '.join(_FORMATS)}, or be a folder's "
            "for the figures."
        )


def write(report: Report, paths: Sequence[Path], *, overwrite: bool) -> None:
    """Writes all the files, or none if one would replace anything but an earlier report."""
    files = {}
    for path in paths:
        if written_as := _FORMATS.get(path.suffix.lower()):
            files[path] = written_as(report).encode()
            continue
        from lm_eval_stance.reporting.charts.folder import chart_files

        for name, content in chart_files(report):
            _check_replaceable(path / name, _OUR_FIGURE, overwrite=overwrite)
            files[path / name] = content
    for path, content in files.items():
        with replacing(path) as staged:
            staged.write_bytes(content)


def _check_replaceable(path: Path, ours: bytes, *, overwrite: bool) -> None:
    with writing(path):
        is_report = path.is_file() and re.match(ours, path.read_bytes()) is not None
    check_replaceable(path, (), overwrite=overwrite or is_report)


def _tables(report: Report) -> Iterator[tuple[str, TextTable]]:
    for board in report.boards:
        for name, table in board_tables(report, board).items():
            yield board.title if name == "leaderboard" else table.title, table
    yield from ((table.title, table) for table in shared_tables(report).values())


def _findings(report: Report) -> Iterator[tuple[str, list[str]]]:
    for board in report.boards:
        found = findings(report, board)
        title = f"Findings: {board.title}" if report.boards[1:] else "Findings"
        yield title, [*found.summary, *found.warnings]


def _csv_row(report: Report, board: Board, run: Run) -> dict[str, object]:
    row: dict[str, object] = {
        "board": board.title,
        "entry": run.label,
        "model": run.entry.model,
        "adapter": run.entry.adapter,
        "dataset": run.dataset,
        "scheme": run.scheme,
        "mode": run.mode,
        "rows": run.rows,
        "caveats": "; ".join(run.caveats),
    }
    for metric in METRICS:
        found = report.resampler.estimate([run], metric)
        figures = {metric: found.value, f"{metric}_low": found.low, f"{metric}_high": found.high}
        row |= figures if run.scorer.applies(metric) else dict.fromkeys(figures)
    is_own_baseline = run.reference and run.kind == BASELINE
    return row | {
        "interval_from": "rows" if run.scorer.silence_is_neutral and not run.answers else "posts",
        "valid_only_macro_f1": analyses.on_valid_answers(run, "macro_f1"),
        "valid_only_acc": analyses.on_valid_answers(run, "acc"),
        "mean_words": analyses.mean_words(run),
        "shortened_rows": run.shortened_rows,
        "gap_rows": sum(run.gaps.values()),
        "task_version": run.version,
        "data_hash": run.data_hash,
        "wording_hash": run.wording_hash,
        "kind": run.kind,
        "reference": run.reference,
        "seconds": run.timing and run.timing.seconds,
        "hardware": run.timing and run.timing.hardware,
        "tokens": run.tokens,
        "track": "" if is_own_baseline else run.training.track,
        "training_data": "" if is_own_baseline else run.training.training_data,
        "follow_up_rows": run.follow_up_rows,
        "recomputed": bool(run.answers),
        "seeds": len(run.parts),
    }
