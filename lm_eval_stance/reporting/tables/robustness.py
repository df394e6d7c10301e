"""How scores hold up: by language, under the probes, and under another wording."""

from collections import defaultdict
from itertools import combinations

from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.evaluation.probes import TARGET
from lm_eval_stance.reporting.boards import Board, wording_name
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.comparisons import corrected
from lm_eval_stance.reporting.resampling import ScoreInterval
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.tables.text import TextTable, interval, starred, verdict

_LANGUAGES = {"de": "German", "fr": "French", "zh": "Chinese"}


def language_table(report: Report, board: Board) -> TextTable:
    """Scores by language, for the runs that are not in English."""
    rows = []
    for run in board.runs:
        scores = {
            code: ScoreInterval.around(value, error)
            for code, (value, error) in run.by_language.items()
        }
        if not scores and (dataset := DATASETS.get(run.dataset)) and "en" not in dataset.languages:
            scores = {" and ".join(dataset.languages): report.resampler.estimate([run])}
        for code, score in scores.items():
            names = [_LANGUAGES.get(code, code), run.dataset, run.label, run.variant]
            rows.append([*names, starred(interval(score), [run])])
    headers = ["language", "dataset", "model", "scheme", "macro-F1 [95%]"]
    note = "Compare models within a language: datasets differ in more than their language."
    return TextTable("By language", headers, sorted(rows), [note])


def probe_table(board: Board) -> TextTable:
    probed = [run for run in board.runs if run.probes]
    names = list(probed[0].probes) if probed else []
    rows = [
        [run.label, run.dataset, run.variant, *(str(run.probes[name]) for name in names)]
        + [f"{score:.3f}" for score in (run.scores["macro_f1"], run.probes[TARGET].macro_f1)]
        for run in probed
    ]
    headers = ["model", "dataset", "scheme", *names, "macro-F1", f"with an {TARGET}"]
    note = (
        "Each probe changes the rows in one way, and its cell is the share of labels that then "
        "moved. A model that reads the target moves under the first, and under no other."
    )
    return TextTable("Does the model read the target?", headers, rows, [note])


def wording_table(report: Report) -> TextTable:
    """Across boards: runs that differ in nothing but their wording."""
    alike: dict[object, dict[str, Run]] = defaultdict(dict)
    for run in (run for board in report.boards for run in board.runs if run.mode != "direct"):
        rows = run.dataset, run.data_hash, run.rows, run.chosen_rows
        alike[run.entry, run.variant, run.version, rows][run.wording_hash] = run
    pairs = [
        pair
        for runs in alike.values()
        for pair in combinations(sorted(runs.values(), key=lambda run: -run.scores["macro_f1"]), 2)
    ]
    tests = corrected(
        {pair: report.resampler.compare(pair[:1], pair[1:]) for pair in pairs},
        question=lambda pair: pair[0].entry,
    )
    lines = []
    for pair in pairs:
        test = tests.get(pair)
        sides = [f"{wording_name(run.wording_hash)}: {run.scores['macro_f1']:.3f}" for run in pair]
        gap = interval(test.difference, "+.3f") if test else ""
        lines.append([pair[0].label, pair[0].dataset, pair[0].variant, *sides, gap, verdict(test)])
    headers = ["model", "dataset", "scheme", "higher", "lower", "difference [95%]", "test"]
    note = "p asks whether the wording moves a model, and is corrected for that model's lines."
    return TextTable("One scheme in two wordings", headers, lines, [note])
