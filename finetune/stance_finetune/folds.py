"""Leave-one-dataset-out: an adapter for each dataset, scored on it beside the base model."""

import gc
import json
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from lm_eval_stance.backends.processes import launched
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.training_record import RECORD_FILE, parse_record
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import changed_settings
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.sweep import Sweep
from lm_eval_stance.evaluation.task_names import TaskName
from stance_finetune.examples import SCHEME
from stance_finetune.job import Job, finetune


def run_folds(
    job: Job, output: Path, *, limit: int | None, metadata: dict[str, str], overwrite: bool
) -> str | None:
    """The table of scores, in the main process."""
    folds = {dataset.name: replace(job, hold_out=dataset) for dataset in job.train}
    settings = TaskSettings(metadata, {})
    known = [*DATASETS, *(settings.study.dataset_names if settings.study else ())]
    if files := [name for name in folds if name not in known]:
        raise StanceError(f"--hold-out all takes datasets only, and {files[0]} is a file.")
    for name in folds:
        settings.dataset(name)  # which refuses one that has no task
    if (output / "adapter_config.json").exists():
        raise StanceError(f"{output} holds an adapter. Give the folds a folder of their own.")
    pending = [name for name in folds if not _is_finished(folds[name], output / name, overwrite)]
    sweep = Sweep(output / "results", limit, settings)
    tuned: dict[str, Any] = {}
    for number, name in enumerate(folds, 1):
        state = "training" if name in pending else "already trained"
        print(f"Fold {number} of {len(folds)}, without {name}: {state}", file=sys.stderr)
        if name in pending:
            finetune(folds[name], output / name, overwrite=overwrite)
            gc.collect()
        tuned |= _scores(sweep, replace(job.model, adapter=str(output / name)), [name])
    base = _scores(sweep, job.model, list(folds))
    return _table(base, tuned) if launched().is_main_process else None


def _is_finished(fold: Job, folder: Path, overwrite: bool) -> bool:
    settings = fold.settings(fold.pool())
    if not (folder / RECORD_FILE).is_file():
        return False
    record = parse_record((folder / RECORD_FILE).read_bytes(), folder)
    changed = changed_settings(record.model_dump(), settings)
    if changed and not overwrite:
        raise StanceError(
            f"{folder} holds an adapter trained with another {changed[0]}. Give another --output, "
            "or --overwrite."
        )
    return not changed


def _scores(sweep: Sweep, model: ModelSpec, datasets: list[str]) -> dict[str, Any]:
    scores = {}
    for outcome in sweep.run([model], [TaskName(name, SCHEME) for name in datasets]):
        if outcome.error:
            raise StanceError(f"{model.label} failed on {outcome.task}: {outcome.error}")
        if outcome.results:
            results = json.loads(outcome.results.read_bytes())["results"]
            scores[outcome.task.dataset] = results[str(outcome.task)]
    return scores


def _table(base: dict[str, Any], tuned: dict[str, Any]) -> str:
    def f1(scores: Any) -> float:
        return float(scores["macro_f1,stance"])

    def shown(scores: Any) -> str:
        error = scores["macro_f1_stderr,stance"]
        return f"{f1(scores):.3f}" + (f" ± {error:.3f}" if isinstance(error, float) else "")

    rows = []
    for name in tuned:
        pair, change = (base[name], tuned[name]), f"{f1(tuned[name]) - f1(base[name]):+.3f}"
        valid = [f"{scores['valid_rate,stance']:.3f}" for scores in pair]
        rows.append([name, f"{tuned[name]['sample_len']:,}", *map(shown, pair), change, *valid])
    before, after = (fmean(map(f1, scores.values())) for scores in (base, tuned))
    rows.append(["mean", "", f"{before:.3f}", f"{after:.3f}", f"{after - before:+.3f}", "", ""])
    headers = ("held out", "rows", "base", "adapter", "change", "base valid", "adapter valid")
    table = tabulate(rows, headers, "github", disable_numparse=True)
    return f"Macro-F1 ± standard error on the held-out dataset, with {SCHEME}:\n\n{table}"
