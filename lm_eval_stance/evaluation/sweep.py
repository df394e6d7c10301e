"""Runs models on tasks through lm-eval, one result file a task, and skips what is finished."""

import gc
import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lm_eval
from accelerate.utils.memory import clear_device_cache
from lm_eval.api.model import LM
from lm_eval.loggers import EvaluationTracker
from lm_eval.utils import sanitize_model_name

from lm_eval_stance.backends.loading import ModelSpec
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.files import check_writable_folder
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.splits import data_hash, load_splits
from lm_eval_stance.evaluation import settings
from lm_eval_stance.evaluation.task_names import TaskName, task_manager, task_version
from lm_eval_stance.prompts.wording import wording_hash

_JOB_KEY = "stance_job"


@dataclass(frozen=True)
class Outcome:
    model: ModelSpec
    task: str
    results: Path | None = None
    error: str | None = None


@dataclass
class Sweep:
    output: Path
    limit: int | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    gen_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settings.check_keys(self.metadata)
        settings.token_budgets(self.metadata, self.gen_kwargs, thinks=False, window=None)
        self._wording_hash = wording_hash(settings.chosen_wording(self.metadata))
        self._data: dict[str, tuple[int, str]] = {}
        self._finished: dict[str, Path] = {}
        for path in sorted(self.output.glob("[!.]*/results_*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):  # not ours, or not whole
                self._finished[json.loads(path.read_bytes())["config"][_JOB_KEY]] = path

    def finished(self, model: ModelSpec, task: TaskName) -> Path | None:
        return self._finished.get(self._job(model, task))

    def run(self, models: Sequence[ModelSpec], tasks: Sequence[TaskName]) -> list[Outcome]:
        for task in tasks:  # missing data would fail every model, so it is refused first
            self._rows_and_hash(task.dataset)
        check_writable_folder(self.output)
        launched()
        outcomes = []
        for model in {content_hash(each.identity): each for each in models}.values():
            outcomes += self._run_model(model, tasks)
            gc.collect()  # the next model needs this one's memory
            clear_device_cache()
        return outcomes

    def _run_model(self, model: ModelSpec, tasks: Sequence[TaskName]) -> list[Outcome]:
        done = {task: self.finished(model, task) for task in tasks}
        outcomes = [Outcome(model, task.name, path) for task, path in done.items() if path]
        pending = [task for task, path in done.items() if not path]
        _say(f"{model.label}: {len(outcomes)} tasks finished earlier, {len(pending)} to run")
        if not pending:
            return outcomes
        try:
            lm = model.load()
            model.chat(lm)
        except StanceError as error:
            return outcomes + [Outcome(model, task.name, error=str(error)) for task in pending]
        for number, task in enumerate(pending, 1):
            _say(f"{model.label}: {task.name} ({number} of {len(pending)})")
            try:
                outcomes.append(Outcome(model, task.name, self._evaluate(lm, model, task)))
            except Exception as error:
                if isinstance(error, StanceError):
                    reason = str(error)
                else:
                    reason = f"{type(error).__name__}: {one_line(error)}"
                if lm.world_size > 1:  # the other processes would wait for this one for ever
                    raise StanceError(f"{model.label}, {task.name}: {reason}") from error
                _say(f"{model.label}: {task.name} failed: {reason}")
                outcomes.append(Outcome(model, task.name, error=reason))
        return outcomes

    def _evaluate(self, lm: LM, model: ModelSpec, task: TaskName) -> Path | None:
        job, model_args = self._job(model, task), without_secrets(model.model_args)
        tracker = EvaluationTracker()
        results = lm_eval.simple_evaluate(
            lm,
            model_args=model_args,
            tasks=[task.name],
            task_manager=task_manager(model_args | dict(self.metadata)),
            limit=self.limit,
            batch_size=model.batch_size,
            device=model.device,
            gen_kwargs=dict(self.gen_kwargs),
            apply_chat_template=model.apply_chat_template,
            evaluation_tracker=tracker,
        )
        if results is None:  # not the main process
            return None
        results["config"] |= {"model": model.backend, _JOB_KEY: job}
        tracker.general_config_tracker.model_source = model.backend
        return self._save(tracker, results, model, task)

    def _save(self, tracker: Any, results: Any, model: ModelSpec, task: TaskName) -> Path:
        """The results file arrives last, so it only ever stands beside whole samples."""
        samples = results.pop("samples")
        folder = self.output / sanitize_model_name(model.adapter or model.name).lstrip(".")[-200:]
        staging = self.output / f".writing-{results['config'][_JOB_KEY][:16]}"
        shutil.rmtree(staging, ignore_errors=True)  # what a kill left
        try:
            tracker.output_path = str(staging / "results.json")
            tracker.save_results_aggregated(results, samples)
            tracker.save_results_samples(task.name, samples[task.name])
            written = sorted(staging.iterdir(), reverse=True)
            # lm-eval only logs a failure to write.
            if len(written) < 2 or _count_lines(written[0]) != len(samples[task.name]):
                raise StanceError(f"Could not write the results to {self.output}. Is it full?")
            folder.mkdir(exist_ok=True)
            return [path.rename(folder / path.name) for path in written][-1]
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _job(self, model: ModelSpec, task: TaskName) -> str:
        """Equal for two runs that would give the same result."""
        rows, data = self._rows_and_hash(task.dataset)
        metadata = dict(self.metadata) | {"stance_wording": self._wording_hash}
        scored = min(rows, self.limit or rows)
        facts = [task.name, task_version(), data, scored, metadata, dict(self.gen_kwargs)]
        return content_hash([model.identity, *facts])

    def _rows_and_hash(self, dataset: str) -> tuple[int, str]:
        if dataset not in self._data:
            splits = load_splits(settings.chosen_dataset(dataset, self.metadata))
            self._data[dataset] = len(splits.test), data_hash(splits)
        return self._data[dataset]


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(line.endswith(b"\n") for line in file)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
