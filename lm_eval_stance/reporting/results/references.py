"""The baselines that nobody has run on a board, as runs of their own.

They come from the results alone, never from a dataset, so a report is the same on any machine.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.evaluation.references import Reference, references
from lm_eval_stance.predictors.baselines import LEARNERS, SCHEME
from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.results.runs import BASELINE, Answers, Entry, Rows, Run

FROM_SAMPLES = "cross-validated on the scored rows alone"


def baseline_lines(board: Board) -> list[Line]:
    """The baselines to show beside a board, less any that it ranks as a run."""
    ranked = {line.first.entry.model for line in board.ranked if line.first.kind == BASELINE}
    lines = {name: Line() for name in LEARNERS if name not in ranked}
    for column, same_rows in board.columns.items() if lines else ():
        rows = next((run.answers.rows for run in same_rows if run.answers), None)
        for name, found in _references(same_rows, rows).items():
            if name in lines:
                lines[name].runs[column] = _as_run(name, found, rows, same_rows[0])
    return [line for line in lines.values() if line.runs]


def _references(same_rows: Sequence[Run], rows: Rows | None) -> dict[str, Reference]:
    stored = next((run.references for run in same_rows if run.references), {})
    if stored or not rows or all(run.submitted or not run.answers for run in same_rows):
        return stored
    found = references(rows.rows, rows.rows, None)  # a result of release 0.6 or earlier has none
    return {name: replace(each, fitted_on=FROM_SAMPLES) for name, each in found.items()}


def _as_run(name: str, found: Reference, rows: Rows | None, beside: Run) -> Run:
    labels, counts = np.array(found.answers, np.int32), np.array(found.counts)
    no_words = np.zeros_like(labels)
    return Run(
        entry=Entry(name, adapter="", adapter_weights="", settings=()),
        dataset=beside.dataset,
        scheme=SCHEME,
        mode="direct",
        scorer=beside.scorer,
        scores={metric: beside.scorer.score(metric, counts) for metric in METRICS},
        standard_errors=dict.fromkeys(METRICS),
        rows=beside.rows,
        all_rows=beside.all_rows,
        limit=beside.limit,
        chosen_rows=beside.chosen_rows,
        version=beside.version,
        data_hash=beside.data_hash,
        wording_hash=beside.wording_hash,
        reference=found.fitted_on,
        label=name,
        answers=Answers(rows, labels, no_words, no_words, errors=b"") if rows else None,
    )
