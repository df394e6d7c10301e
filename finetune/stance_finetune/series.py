"""Several adapters, one for each held-out dataset or seed, scored beside the untrained model."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev

from tabulate import tabulate

from lm_eval_stance.backends.adapters.training_record import (
    RECORD_FILE,
    TrainingRecord,
    parse_record,
)
from lm_eval_stance.backends.checkpoint import lacks_head
from lm_eval_stance.backends.processes import free_memory, launched
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.core.settings_files import changed_settings
from lm_eval_stance.datasets.catalog import CUSTOM, DATASETS
from lm_eval_stance.evaluation.model_card import add_scores, card_score
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.sweep.run import Sweep
from lm_eval_stance.evaluation.sweep.scores import with_margin
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.evaluation.task_results import TaskResult, read_run
from stance_finetune.job import TrainingJob, finetune
from stance_finetune.students.generative import SCHEME


@dataclass(frozen=True)
class _Run:
    job: TrainingJob
    folder: Path
    scored_on: Sequence[str]


def run_series(
    job: TrainingJob,
    output: Path,
    *,
    every_fold: bool,
    seeds: int | None,
    limit: int | None,
    metadata: Mapping[str, object],
    overwrite: bool,
) -> tuple[str, list[Path]]:
    """The table of scores, which only the main process is given, and the adapters' folders."""
    settings = TaskSettings(metadata, {})
    runs = _runs(job, output, settings, every_fold, seeds)
    sweep = Sweep(output / "results", limit, settings)
    datasets = list(dict.fromkeys(name for run in runs for name in run.scored_on))
    for name in datasets:
        sweep.task(name)  # which refuses one that has no task
    if (output / "adapter_config.json").exists():
        raise StanceError(f"{output} holds an adapter. Give these runs a folder of their own.")
    pending = [run.folder for run in runs if not _is_finished(run, overwrite)]
    tuned: dict[str, dict[int, TaskResult]] = {name: {} for name in datasets}
    for number, run in enumerate(runs, 1):
        state = "training" if run.folder in pending else "already trained"
        print(f"Run {number} of {len(runs)}, into {run.folder}: {state}", file=sys.stderr)
        if run.folder in pending:
            finetune(run.job, run.folder, overwrite=overwrite)
            free_memory()
        model = replace(job.setup.model, adapter=str(run.folder))
        for name, score in _scores(sweep, model, run.scored_on).items():
            tuned[name][run.job.setup.seed] = score
            note = f"{score.record.tally.rows:,} rows, task version {TASK_VERSION}"
            scheme = record_in(run.folder).scheme
            add_scores(run.folder, [card_score(name, "test", scheme, score.score(), note)])
    start = job.setup.model
    base = {} if lacks_head(start) and not start.adapter else _scores(sweep, start, datasets)
    table = ""
    if launched().is_main_process:
        table = _test_table(base, tuned) if datasets else _own_table(runs)
    return table, [run.folder for run in runs]


def checked_scores(adapter: Path) -> dict[str, object]:
    """An adapter's macro-F1 before and after training, on rows that it did not learn from."""
    record = record_in(adapter)
    scores = record.check.model_dump(include={"rows", "before", "after"}) if record.check else {}
    return {"adapter": str(adapter), "seed": record.seed, **scores}


def _runs(
    job: TrainingJob, output: Path, settings: TaskSettings, every_fold: bool, seeds: int | None
) -> list[_Run]:
    known = [*DATASETS, *(settings.study.dataset_names if settings.study else ())]
    if every_fold:
        if files := [each.name for each in job.train if each.name not in known]:
            raise StanceError(f"--hold-out all takes datasets only, and {files[0]} is a file.")
        runs = [_Run(replace(job, hold_out=d), output / d.name, [d.name]) for d in job.train]
    elif job.hold_out:
        runs = [_Run(job, output, [job.hold_out.name if job.hold_out.name in known else CUSTOM])]
    else:
        runs = [_Run(job, output, _test_splits(job))]
    if not seeds:
        return runs
    return [
        _Run(_with_seed(run.job, seed), run.folder / f"seed-{seed}", run.scored_on)
        for run in runs
        for seed in range(job.setup.seed, job.setup.seed + seeds)
    ]


def _with_seed(job: TrainingJob, seed: int) -> TrainingJob:
    return replace(job, setup=replace(job.setup, seed=seed))


def _test_splits(job: TrainingJob) -> list[str]:
    """The names of the test splits whose training splits the job trains on."""
    trained = {each.name for each in job.train}
    return [
        name
        for name, each in DATASETS.items()
        if each.is_scored
        and ((each.read_train and name in trained) or each.training_set in trained)
    ]


def record_in(folder: Path) -> TrainingRecord:
    return parse_record((folder / RECORD_FILE).read_bytes(), folder)


def _is_finished(run: _Run, overwrite: bool) -> bool:
    settings = run.job.settings(run.job.pool())
    if not (run.folder / RECORD_FILE).is_file():
        return False
    changed = changed_settings(record_in(run.folder).model_dump(), settings)
    if changed and not overwrite:
        raise StanceError(
            f"{run.folder} holds an adapter trained with another {changed[0]}. Give another "
            "--output, or --overwrite."
        )
    return not changed


def _scores(sweep: Sweep, model: ModelSpec, datasets: Sequence[str]) -> dict[str, TaskResult]:
    scores = {}
    for outcome in sweep.run([model], [TaskName(name, SCHEME) for name in datasets]):
        if outcome.error:
            raise StanceError(f"{model.label} failed on {outcome.task}: {outcome.error}")
        if outcome.results:
            scores[outcome.task.dataset] = read_run(outcome.results)
    return scores


def _test_table(
    base: Mapping[str, TaskResult], tuned: Mapping[str, Mapping[int, TaskResult]]
) -> str:
    def change(names: Sequence[str], after: float) -> str:
        return f"{after - fmean(base[name].score() for name in names):+.3f}" if base else ""

    def over_seeds(names: Sequence[str]) -> tuple[str, str]:
        by_seed = [fmean(tuned[name][seed].score() for name in names) for seed in seeds]
        return _spread(by_seed), change(names, fmean(by_seed))

    rows, seeds = [], list(next(iter(tuned.values())))
    for name, by_seed in tuned.items():
        before, valid = _cells(base[name]) if base else ("", "")
        for seed, score in by_seed.items():
            title = f"{name}, seed {seed}" if len(seeds) > 1 else name
            size, (after, now_valid) = f"{score.record.tally.rows:,}", _cells(score)
            rows.append(
                [title, size, before, after, change([name], score.score()), valid, now_valid]
            )
        if len(seeds) > 1:
            rows.append([f"{name}, all seeds", "", before, *over_seeds([name])])
    if len(tuned) > 1:
        before = f"{fmean(each.score() for each in base.values()):.3f}" if base else ""
        rows.append(["mean", "", before, *over_seeds(list(tuned))])
    headers = ("scored on", "rows", "base", "adapter", "change", "base valid", "adapter valid")
    table = tabulate(rows, headers, "github", disable_numparse=True)
    return f"Macro-F1 ± its 95% interval, on rows that no adapter trained on:\n\n{table}"


def _cells(run: TaskResult) -> tuple[str, str]:
    return with_margin([run]), f"{run.score('valid_rate'):.3f}"


def _own_table(runs: Sequence[_Run]) -> str:
    """A table of each seed's scores.

    With no test set, each adapter has only the score that its training measured.
    """
    checks = {run.job.setup.seed: record_in(run.folder).check for run in runs}
    found = {seed: check for seed, check in checks.items() if check}
    if not found:
        return "There are no unseen rows to score these adapters on. Name some with --hold-out."
    rows = [
        [seed, f"{each.rows:,}", f"{each.before:.3f}", f"{each.after:.3f}"]
        for seed, each in found.items()
    ]
    before, after = zip(*((each.before, each.after) for each in found.values()), strict=True)
    rows.append(["all", "", _spread(before), _spread(after)])
    table = tabulate(rows, ("seed", "rows", "before", "after"), "github", disable_numparse=True)
    return f"Macro-F1 on training rows that were set aside, or cross-validated:\n\n{table}"


def _spread(scores: Sequence[float]) -> str:
    if len(scores) < 2:
        return f"{scores[0]:.3f}"
    return f"{fmean(scores):.3f} (SD {stdev(scores):.3f}; {min(scores):.3f} to {max(scores):.3f})"
