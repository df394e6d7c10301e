"""Finds lm-eval's result files, and reads the stance runs out of them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.evaluation.result_record import LATER
from lm_eval_stance.evaluation.scoring import CALIBRATED
from lm_eval_stance.evaluation.task_results import ResultsFile, TaskResult
from lm_eval_stance.predictors import answer_file
from lm_eval_stance.prompts.budgets import PAPER_TOKENS
from lm_eval_stance.prompts.wording import SCHEMES
from lm_eval_stance.reporting.results import remarks, submission
from lm_eval_stance.reporting.results.entries import entry_of, seed_of
from lm_eval_stance.reporting.results.runs import Run

_DATE = re.compile(r"\d{4}-\d\d-\d\dT[\d.-]+$")


def read_results(folders: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """Every stance run, and a line for each file that had to be skipped."""
    runs: list[Run] = []
    skipped = []
    files = {path.resolve(): path for folder in folders for path in _files(folder)}.values()
    for path in (each for each in files if each.suffix == ".json"):
        try:
            content = json.loads(path.read_bytes())
            read = _submitted_runs if submission.KEY in content else _runs
            runs += list(read(path, content))
        except StanceError as reason:
            skipped.append(f"{path}: {reason}")
        except (AttributeError, KeyError, TypeError, ValidationError):
            skipped.append(f"{path}: not an lm-eval result file")
        except (OSError, ValueError) as error:
            skipped.append(f"{path}: half-written or unreadable ({one_line(error)})")
    claimed = {run.samples_file for run in runs}
    skipped += [
        f"{path}: no stance result file goes with it"
        for path in files
        if path.suffix == ".jsonl" and path not in claimed
    ]
    return runs, skipped


def _files(folder: Path) -> list[Path]:
    folder = folder.expanduser()
    if not folder.exists():
        raise StanceError(f"{folder} does not exist.")
    if folder.is_file():
        return [folder]
    return [
        path
        for path in sorted(folder.rglob("*.json*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.with_name("adapter_config.json").exists() and not _DATE.search(path.stem))
    ]


def _submitted_runs(path: Path, content: Mapping[str, Any]) -> Iterator[Run]:
    if content[submission.KEY]["format_version"] > submission.FORMAT_VERSION:
        raise StanceError(LATER)
    for each in content["runs"]:
        for run in _runs(path, each["result"]):
            if run.filter == each["filter"]:
                run.submitted = each["rows"]
                run.caveats += () if submission.is_intact(each) else (submission.EDITED,)
                yield run


def _runs(path: Path, content: Mapping[str, Any]) -> Iterator[Run]:
    if not (tasks := list(ResultsFile.model_validate(content).tasks())):
        raise StanceError("it has no stance task")
    for result in tasks:
        run, headline = result.record.run, result.record.headline
        if headline not in result.filters:
            raise StanceError("it has no scores, as after --predict_only")
        if math.isnan(result.score()):  # a part that the model had trained on
            continue
        is_written = run.scheme in (*SCHEMES, answer_file.SCHEME) or run.scheme_hash
        usual = "likelihood" if run.likelihood else "generated" if is_written else "direct"
        for name, mode in {headline: usual, CALIBRATED: "calibrated"}.items():
            if name in result.filters:
                found = _run(path, result, name, mode)
                found.result = submission.task_result(content, result.name)
                yield found


def _run(path: Path, result: TaskResult, filter_name: str, mode: str) -> Run:
    record, limit = result.record, result.file.config.limit
    tally, all_rows = record.tally, result.file.sizes[result.name]["original"]
    # Early results do not say which rows --samples chose, so they match no other run.
    unknown_rows = str(path) if not limit and tally.rows < all_rows else None
    date = match[0] if (match := _DATE.search(path.stem)) else ""
    usage = None if record.probes else record.usage  # whose requests are counted with the rows'
    run = Run(
        entry=entry_of(result),
        dataset=record.dataset,
        scheme=record.run.scheme,
        mode=mode,
        scorer=record.scorer,
        scores={metric: result.score(metric, filter_name) for metric in METRICS},
        standard_errors={metric: result.standard_error(metric, filter_name) for metric in METRICS},
        rows=tally.rows,
        all_rows=all_rows,
        limit=limit or None,
        chosen_rows=record.samples_hash or unknown_rows,
        version=str(result.metadata["version"]),
        data_hash=record.data_hash,
        wording_hash=record.run.wording_hash,
        caveats=remarks.caveats_of(record),
        training=record.training,
        is_as_in_the_paper=record.run.protocol != "fair"
        and record.run.answer_tokens == PAPER_TOKENS,
        unusual_shots=remarks.unusual_shots_of(record),
        seed=seed_of(result),
        follow_up_rows=tally.follow_up_rows,
        unreadable_rows=tally.unreadable_rows,
        shortened_rows=tally.shortened_rows,
        scheme_hash=record.run.scheme_hash,
        by_language={
            language: (
                result.score(metric, filter_name),
                result.standard_error(metric, filter_name),
            )
            for language, metric in result.language_metrics.items()
        },
        probes={} if mode == "calibrated" else record.probes,
        gaps=tally.gaps,
        remarks=remarks.remarks_of(record),
        timing=record.timing,
        tokens=(usage.input_tokens + usage.output_tokens or None) if usage else None,
        references=record.references,
        date=result.file.date or 0,
        source=path,
        samples_file=path.with_name(f"samples_{result.name}_{date}.jsonl"),
        filter=filter_name,
    )
    if counts := tally.counts.get(filter_name):
        checked = (metric for metric in METRICS if metric != "valid_rate")
        run.rescore({metric: run.scorer.score(metric, np.array(counts)) for metric in checked})
    return run
