"""A board's other tables, and the figures for one run."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.reporting.boards import Board
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.comparisons import corrected
from lm_eval_stance.reporting.results.runs import NO_ANSWER, Answers, Run
from lm_eval_stance.reporting.results.samples import readable
from lm_eval_stance.reporting.tables.text import MISSING, TextTable, interval, verdict

MOST_TARGETS = 100


def on_valid_answers(run: Run, metric: str) -> float | None:
    if run.answers is None:
        return run.scores[metric] if run.scores["valid_rate"] == 1 else None
    counts = run.answers.unaided.counts
    counts[:, NO_ANSWER] = 0
    return run.scorer.score(metric, counts) if counts.any() else None


def mean_words(run: Run) -> float | None:
    is_read = run.mode == "generated" and not run.submitted
    return float(run.answers.words.mean()) if run.answers and is_read else None


def adapter_table(report: Report, board: Board) -> TextTable:
    bases: dict[tuple[str, Run], Run | None] = {}
    for column, runs in board.columns.items():
        by_entry = {(run.entry, run.variant): run for run in runs}
        for run in (each for each in runs if each.entry.adapter):
            bases[column, run] = by_entry.get((run.entry.base, run.variant))
    tests = corrected(
        {run: report.resampler.compare([run], [base]) for (_, run), base in bases.items() if base},
        question=lambda run: run.entry,
    )
    rows = []
    for (column, run), base in bases.items():
        cells = [MISSING, interval(report.resampler.estimate([run])), "", ""]
        if base:
            test = tests.get(run)
            change = f"{run.scores['macro_f1'] - base.scores['macro_f1']:+.3f}"
            cells[0] = interval(report.resampler.estimate([base]))
            cells[2:] = interval(test.difference, "+.3f") if test else change, verdict(test)
        rows.append([run.label, column, run.variant, *cells, "; ".join(run.caveats)])
    headers = ["adapter", "dataset", "scheme", "base", "with adapter", "change", "test", "notes"]
    notes = [
        "p asks whether an adapter changes its model, and is corrected for that adapter's lines."
    ]
    title = "Adapters beside their base models"
    return TextTable(title, headers, rows, notes if tests else []).without_empty_columns()


def scheme_table(report: Report, board: Board) -> TextTable:
    groups = defaultdict(list)
    for line in board.ranked:  # best first
        groups[line.first.label].append(line.over(board.averaged))
    rows = []
    for label, lines in groups.items():
        if len(lines) > 1:
            best, worst = (report.resampler.estimate(lines[end]).value for end in (0, -1))
            mean = report.resampler.estimate([run for runs in lines for run in runs])
            ends = [f"{best:.3f} {lines[0][0].variant}", f"{worst:.3f} {lines[-1][0].variant}"]
            rows.append([label, str(len(lines)), interval(mean), *ends, f"{best - worst:.3f}"])
    headers = ["model", "schemes", "mean over them [95%]", "best", "worst", "range"]
    note = "Macro-F1 of every ranked line. Means over different schemes are not comparable."
    return TextTable("How far each model moves across schemes", headers, rows, [note])


def confusion_table(answers: Answers) -> TextTable:
    counts = answers.counts.tolist()
    rows = [[gold, *(f"{n:,}" for n in row)] for gold, row in zip(STANCES, counts, strict=True)]
    headers = ["gold", *STANCES, "no answer"]
    note = "Each line is the rows with one gold stance, counted by what the model answered."
    return TextTable("Confusion matrix", headers, rows, [note])


def target_table(answers: Answers, scorer: Scorer) -> TextTable:
    names, places = answers.rows.targets
    cells = places * 12 + answers.rows.cells(answers.labels)
    counts = np.bincount(cells, minlength=len(names) * 12).reshape(-1, 3, 4)
    largest = np.argsort(-counts.sum((1, 2)), kind="stable")[:MOST_TARGETS]
    rows = []
    for at in largest:
        present = tuple(s for s, gold in zip(STANCES, counts[at], strict=True) if gold.any())
        own = replace(scorer, stances=present)
        scores = [
            f"{own.score(metric, counts[at]):.3f}" if own.applies(metric) else "n/a"
            for metric in ("macro_f1", "f_avg", "acc")
        ]
        rows.append([readable(names[at]), f"{counts[at].sum():,}", *scores])
    notes = ["Each F1 is averaged over the stances that the target has."]
    if len(names) > len(rows):
        notes.append(f"The {MOST_TARGETS} largest of {len(names):,} targets.")
    return TextTable("By target", ["target", "rows", "macro-F1", "F_avg", "accuracy"], rows, notes)
