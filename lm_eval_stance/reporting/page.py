"""The report as one HTML page that needs no network."""

import hashlib
from base64 import b64encode
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.charts.chart import NARROW, WIDE
from lm_eval_stance.reporting.charts.folder import BoardCharts
from lm_eval_stance.reporting.doubts import MEANINGS, doubts
from lm_eval_stance.reporting.findings import findings
from lm_eval_stance.reporting.pairs import MOST_TESTS, pair_data
from lm_eval_stance.reporting.resampling import ALPHA, DRAWS
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.tables import analyses, contents, paper
from lm_eval_stance.reporting.tables.text import NO_SAMPLES, TextTable, interval

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    "dom.js",
    "formats.js",
    "saving.js",
    "terms.js",
    "state.js",
    "runs.js",
    "pairs.js",
    "errors.js",
)


def render_page(report: Report) -> str:
    pages = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["base64"] = _base64
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    terms = yaml.safe_load((_ASSETS / "terms.yaml").read_bytes())
    terms |= {doubt: f"{meaning}." for doubt, meaning in MEANINGS.items()}
    boards = [
        {
            "title": board.title,
            "track": board.track,
            "findings": findings(report, board),
            "charts": BoardCharts.of(report, board),
            "tables": contents.board_tables(report, board),
            "answer_tables": contents.answer_tables(board),
        }
        for board in report.boards
    ]
    return pages.get_template("page.html").render(
        boards=boards,
        shared_tables=contents.shared_tables(report),
        data=_data(report),
        terms=terms,
        skipped=report.skipped,
        why_only_semeval=paper.WHY_ONLY_SEMEVAL,
        draws=DRAWS,
        alpha=ALPHA,
        narrow=NARROW,
        wide=WIDE,
        version=version("lm_eval_stance"),
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )


def _base64(content: bytes) -> str:
    return b64encode(content).decode()


def _data(report: Report) -> dict[str, object]:
    """What the page's script shows of one run at a time."""
    runs = [
        (board, column, run)
        for board in report.boards
        for column, same_rows in board.columns.items()
        for run in sorted(same_rows, key=lambda run: -run.scores["macro_f1"])
    ]
    return {
        "runs": [
            {"board": report.numbered(board), "dataset": column}
            | {"model": run.label, "scheme": run.variant}
            | _details(report, run)
            for board, column, run in runs
        ],
        "most_tests": MOST_TESTS,
    } | pair_data(report)


def _details(report: Report, run: Run) -> dict[str, object]:
    scores = [
        interval(report.resampler.estimate([run], metric)) if run.scorer.applies(metric) else "n/a"
        for metric in METRICS
    ]
    notes = [f"Not ranked: {caveat}." for caveat in run.caveats]
    notes += [f"{MEANINGS[doubt]}." for doubt in doubts(run)]
    if not run.answers:
        notes.append(NO_SAMPLES)
    tables = [
        TextTable(
            "Scores, with 95% intervals", ["rows", *METRICS], [[f"{run.rows:,}", *scores]], notes
        )
    ]
    tables.append(_conditions(run))
    details: dict[str, object] = {
        "name": run.name,
        "mode": run.mode,
        "caveats": "; ".join(run.caveats),
    }
    if answers := run.answers:
        tables.append(analyses.confusion_table(answers))
    if answers and not run.submitted:  # which has no text
        tables.append(analyses.target_table(answers, run.scorer))
        details |= {"errors": _base64(answers.errors), "error_count": int((~answers.right).sum())}
    details["tables"] = [
        asdict(table) | {"written": table.written(f"{table.title}: {run.name} on {run.dataset}")}
        for table in tables
    ]
    return {"error_count": None} | details


def _conditions(run: Run) -> TextTable:
    training, names = run.training, ", ".join(run.training.trained_on or ())
    rows = [
        ["track", training.track.replace("in-domain", "in domain")],
        ["training data", training.training_data + (f": {names}" if names else "")],
        ["rows asked again", f"{run.follow_up_rows:,}"],
        ["rows with no answer", f"{round((1 - run.answered) * run.rows):,}"],
        ["rows shortened", f"{run.shortened_rows:,}"],
        ["scores", "recomputed from its answers" if run.answers else "not recomputed"],
    ]
    return TextTable("How it was run", ["fact", "value"], rows)
