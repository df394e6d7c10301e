"""The paper's scores beside ours, on the one dataset where both have the same rows."""

from collections import defaultdict
from pathlib import Path

import yaml

from lm_eval_stance.prompts.wording import SCHEMES
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.tables.text import (
    NO_SAMPLES,
    NOT_RANKED,
    TextTable,
    interval,
    starred,
)

WHY_ONLY_SEMEVAL = (
    "The paper scored unpublished subsets of its other five datasets, so its figures for those "
    "cannot be set beside ours."
)
_NOT_RUN = "not run"


def paper_table(report: Report) -> TextTable:
    """Our semeval scores beside the paper's, or no rows if no run used its schemes and protocol."""
    rows = _our_rows(report)
    if rows:
        published = yaml.safe_load(Path(__file__).with_name("paper.yaml").read_bytes())
        for model, scores in published.items():
            rows.append([model, "the paper", *(f"{s:.2f}" if s else _NOT_RUN for s in scores)])
    notes = [
        "Scores are macro_f1_paper, which counts a row with no answer as neutral. The prompts' "
        "wording and the reading of answers still differ.",
        WHY_ONLY_SEMEVAL,
    ]
    marks = "".join(cell for row in rows for cell in row[2:])
    notes += [note for note in (NOT_RANKED, NO_SAMPLES) if note[0] in marks]
    return TextTable("Beside the paper, on semeval", ["model", "source", *SCHEMES], rows, notes)


def _our_rows(report: Report) -> list[list[str]]:
    by_model: dict[tuple[str, str], dict[str, Run]] = defaultdict(dict)
    for number, board in enumerate(report.boards, 1):
        for run in board.columns.get("semeval", ()):
            if run.variant in SCHEMES and run.is_as_in_the_paper and not run.is_guest:
                share = "all" if run.rows == run.all_rows else "only"
                source = f"ours, {share} {run.rows:,} rows"
                source += f" (board {number})" if report.boards[1:] else ""
                by_model[run.label, source][run.scheme] = run

    def cell(run: Run) -> str:
        return starred(interval(report.resampler.estimate([run], "macro_f1_paper"), ".2f"), [run])

    return [
        [*names, *(cell(runs[scheme]) if scheme in runs else _NOT_RUN for scheme in SCHEMES)]
        for names, runs in by_model.items()
    ]
