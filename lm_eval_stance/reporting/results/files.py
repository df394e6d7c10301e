"""Finds lm-eval's result files, and reads the stance runs out of them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import Reference
from lm_eval_stance.evaluation.scoring import CALIBRATED, HEADLINE, language_metrics
from lm_eval_stance.evaluation.task import RESULT_VERSION
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.predictors import answer_file
from lm_eval_stance.prompts.budgets import PAPER_TOKENS
from lm_eval_stance.prompts.wording import SCHEMES
from lm_eval_stance.reporting.results import stored, submission
from lm_eval_stance.reporting.results.runs import Run

_DATE = re.compile(r"\d{4}-\d\d-\d\dT[\d.-]+$")
_LATER = "a later release wrote it; upgrade lm_eval_stance"


class _Unusable(Exception):
    """Why a file is skipped."""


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
        except _Unusable as reason:
            skipped.append(f"{path}: {reason}")
        except (OSError, ValueError) as error:
            skipped.append(f"{path}: half-written or unreadable ({one_line(error)})")
        except (AttributeError, KeyError, TypeError):
            skipped.append(f"{path}: not an lm-eval result file")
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
        raise _Unusable(_LATER)
    for each in content["runs"]:
        for run in _runs(path, each["result"]):
            if run.filter == each["filter"]:
                run.submitted = each["rows"]
                run.caveats += () if submission.is_intact(each) else (submission.EDITED,)
                yield run


def _runs(path: Path, content: Mapping[str, Any]) -> Iterator[Run]:
    tasks = {
        name: config["metadata"]
        for name, config in content["configs"].items()
        if "stance_record" in (config.get("metadata") or {})
    }
    if not tasks:
        raise _Unusable("it has no stance task")
    date = match[0] if (match := _DATE.search(path.stem)) else ""
    for task, metadata in tasks.items():
        record, scores = metadata["stance_record"], content["results"][task]
        if record["format_version"] > RESULT_VERSION:
            raise _Unusable(_LATER)
        headline = HEADLINE if record["format_version"] >= 4 else "stance"
        if f"macro_f1,{headline}" not in scores:
            raise _Unusable("it has no scores, as after --predict_only")
        if math.isnan(scores[f"macro_f1,{headline}"]):  # a part that the model had trained on
            continue
        entry, limit = stored.entry_of(content, metadata), content["config"].get("limit")
        all_rows = int(content["n-samples"][task]["original"])
        # Early results do not say which rows --samples chose, so they match no other run.
        unknown_rows = str(path) if not limit and record["rows"] < all_rows else None
        scorer, stored_as = stored.scoring_of(record)
        is_written = record["scheme"] in (*SCHEMES, answer_file.SCHEME) or record.get("scheme_hash")
        usual = "likelihood" if record["likelihood"] else "generated" if is_written else "direct"
        training = stored.training_of(record, entry)
        for name, mode in {headline: usual, CALIBRATED: "calibrated"}.items():
            if f"macro_f1,{name}" not in scores:
                continue
            errors = {metric: scores[f"{key}_stderr,{name}"] for metric, key in stored_as.items()}
            run = Run(
                entry=entry,
                dataset=str(record["dataset"]),
                scheme=str(record["scheme"]),
                mode=mode,
                scorer=scorer,
                scores={
                    metric: float(scores[f"{key},{name}"]) for metric, key in stored_as.items()
                },
                standard_errors={k: None if v == "N/A" else float(v) for k, v in errors.items()},
                rows=int(record["rows"]),
                all_rows=all_rows,
                limit=float(limit) if limit else None,
                chosen_rows=record.get("samples_hash") or unknown_rows,
                version=str(metadata["version"]),
                data_hash=str(record["data_hash"]),
                wording_hash=str(record["wording_hash"]),
                caveats=stored.caveats_of(record, training),
                training=training,
                is_as_in_the_paper=record.get("protocol") != "fair"
                and record.get("answer_tokens") == PAPER_TOKENS,
                unusual_shots=stored.unusual_shots_of(record),
                seed=stored.seed_of(content["config"]),
                follow_up_rows=int(record.get("follow_up_rows", 0)),
                unreadable_rows=int(record.get("unreadable_rows", 0)),
                shortened_rows=int(record["shortened_rows"]),
                scheme_hash=record.get("scheme_hash"),
                by_language={
                    language: (scores[f"{metric},{name}"], scores[f"{metric}_stderr,{name}"])
                    for language, metric in language_metrics(scores).items()
                },
                probes={}
                if mode == "calibrated"
                else {k: ProbeResult(**each) for k, each in record.get("probes", {}).items()},
                gaps=dict(record.get("gaps") or {}),
                remarks=stored.remarks_of(record),
                timing=Timing(**record["timing"]) if record.get("timing") else None,
                tokens=stored.tokens_of(record),
                references={
                    k: Reference(**each) for k, each in record.get("references", {}).items()
                },
                date=float(content.get("date") or 0),
                source=path,
                samples_file=path.with_name(f"samples_{task}_{date}.jsonl"),
                filter=name,
                result=submission.task_result(content, task),
            )
            if counts := record.get("counts", {}).get(name):
                checked = (metric for metric in METRICS if metric != "valid_rate")
                run.rescore({metric: scorer.score(metric, np.array(counts)) for metric in checked})
            yield run
