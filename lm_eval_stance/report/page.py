"""The report as one HTML page that needs no network."""

import hashlib
from base64 import b64encode
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.report import analyses, answer_length, paper, plots, robustness
from lm_eval_stance.report.boards import Board
from lm_eval_stance.report.build import Report
from lm_eval_stance.report.comparisons import BEST_COMPARED
from lm_eval_stance.report.leaderboard import leaderboard
from lm_eval_stance.report.resampling import ALPHA, DRAWS
from lm_eval_stance.report.runs import Run
from lm_eval_stance.report.tables import NO_SAMPLES, Table, interval, verdict

_ASSETS = Path(__file__).with_name("assets")
_HEAT_MAPS: dict[str, tuple[Callable[[Run], float | None], int]] = {
    "Macro-F1": (lambda run: run.scores["macro_f1"], 2),
    "Share of valid answers": (lambda run: run.scores["valid_rate"], 2),
    "Macro-F1 on valid answers only": (partial(analyses.on_valid_answers, metric="macro_f1"), 2),
    "Accuracy on valid answers only": (partial(analyses.on_valid_answers, metric="acc"), 2),
    "Mean words in an answer": (analyses.mean_words, 1),
}


def render_page(report: Report) -> str:
    pages = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["base64"] = _base64
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = (_ASSETS / "page.js").read_text(encoding="utf-8")
    return pages.get_template("page.html").render(
        boards=[_board(report, board) for board in report.boards],
        data=_data(report),
        wordings=robustness.wording_table(report),
        skipped=report.skipped,
        paper=paper.figures(),
        paper_tables=paper.tables(),
        draws=DRAWS,
        alpha=ALPHA,
        best_compared=BEST_COMPARED,
        most_plotted=plots.MOST_PLOTTED,
        version=version("lm_eval_stance"),
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _board(report: Report, board: Board) -> dict[str, Any]:
    written = [each for runs in analyses.written_answers(board).values() for each in runs]
    maps = {title: plots.heat_maps(board, *how) for title, how in _HEAT_MAPS.items()}
    return {
        "title": board.title,
        "leaderboard": leaderboard(report, board),
        "ranking": plots.ranking(report, board) if board.ranked else None,
        "heat_maps": {title: svg for title, svg in maps.items() if svg},
        "tables": [
            analyses.scheme_table(report, board),
            analyses.adapter_table(report, board),
            robustness.language_table(board),
            robustness.probe_table(board),
            analyses.length_table(board),
        ],
        "tree": answer_length.fit_tree(written) if written else None,
    }


def _data(report: Report) -> dict[str, Any]:
    """What the page's script shows of one run at a time."""
    runs = [
        (board, column, run)
        for board in report.boards
        for column, same_rows in board.columns.items()
        for run in same_rows
    ]
    places = {run: place for place, (_, _, run) in enumerate(runs)}
    return {
        "runs": [
            {"board": board.title, "model": run.label, "dataset": column, "scheme": run.variant}
            | _details(report, run)
            for board, column, run in runs
        ],
        "pairs": [
            [places[better], places[worse], interval(test.difference, "+.3f"), verdict(test)]
            for comparisons in report.comparisons.values()
            for better, worse in comparisons.pairs
            if (test := comparisons.of([better], [worse]))
        ],
    }


def _details(report: Report, run: Run) -> dict[str, Any]:
    scores = [interval(report.resampler.estimate([run], metric)) for metric in METRICS]
    notes = [f"Not ranked: {caveat}." for caveat in run.caveats]
    if not run.answers:
        notes.append(NO_SAMPLES)
    tables = [Table("Scores [95%]", ["rows", *METRICS], [[f"{run.rows:,}", *scores]], notes)]
    details = {"caveats": "; ".join(run.caveats), "errors": None}
    if answers := run.answers:
        tables += [analyses.confusion_table(answers), analyses.target_table(answers, run.scorer)]
        details |= {"errors": _base64(answers.errors)}
    wrong = int((answers.labels != answers.rows.gold).sum()) if answers else 0
    return details | {"error_count": wrong, "tables": list(map(asdict, tables))}
