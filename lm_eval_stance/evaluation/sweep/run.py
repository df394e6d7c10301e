"""Runs models on tasks, one result file a task, and skips what is finished."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lm_eval_stance.backends.processes import Processes, free_memory
from lm_eval_stance.backends.server.address import ServerError
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.files import check_writable_folder, locked
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import FAILED, Prediction, Predictor
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.leaks import check_leaks
from lm_eval_stance.evaluation.probes import run_probes
from lm_eval_stance.evaluation.result_files import write_run
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.task import Task
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.evaluation.timing import Timing, describe_hardware
from lm_eval_stance.predictors.kinds import Factory, kind_of
from lm_eval_stance.prompts.wording import wording_hash

_JOB_KEY, _PROBE_KEY = "stance_job", "stance_probe"


@dataclass(frozen=True)
class Outcome:
    """The results file of one model on one task, or why there is none."""

    model: ModelSpec
    task: TaskName
    results: Path | None = None
    error: str | None = None


class Sweep:
    """Runs models on tasks into one folder, and skips what is finished."""

    def __init__(
        self, output: Path, limit: int | None, settings: TaskSettings, *, probe: bool = False
    ) -> None:
        self.output, self.limit, self.settings, self.probe = output, limit, settings, probe
        self._tasks: dict[str, Task] = {}
        self._adapted: set[str] = set()
        self._finished = self._read_finished()

    def _read_finished(self) -> dict[str, Path]:
        finished = {}
        for path in sorted(self.output.glob("[!.]*/results_*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):  # not ours, or not whole
                config = json.loads(path.read_bytes())["config"]
                if config.get(_PROBE_KEY) or not self.probe:
                    finished[config[_JOB_KEY]] = path
        return finished

    def task(self, dataset_name: str) -> Task:
        if dataset_name not in self._tasks:
            dataset = self.settings.dataset(dataset_name)
            self._tasks[dataset_name] = Task(dataset, load_splits(dataset), self.settings)
        return self._tasks[dataset_name]

    def status(self, model: ModelSpec, names: Sequence[TaskName]) -> dict[TaskName, Path | None]:
        """The model's tasks, each with its results if it is finished."""
        if scheme := kind_of(model).SCHEME:  # it has no prompts, so it runs once on each dataset
            names = [TaskName(name.dataset, scheme) for name in names]
        return {name: self._finished.get(self._job(model, name)) for name in names}

    def run(self, models: Sequence[ModelSpec], names: Sequence[TaskName]) -> list[Outcome]:
        for name in names:  # missing data would fail every model, so it is refused first
            self.task(name.dataset)
        check_writable_folder(self.output)
        self._adapted = {model.name for model in models if model.adapter}
        processes, outcomes = Processes(), []
        taken = (
            f"Another sweep is already writing to {self.output}. Wait, or give another --output."
        )
        with ExitStack() as stack:
            with processes.main_first():
                if processes.is_main:
                    stack.enter_context(locked(self.output / ".sweep.lock", taken))
            self._finished = self._read_finished()
            processes.wait_for_all()  # so that all have found the same
            for model in {content_hash(each.fingerprint): each for each in models}.values():
                outcomes += list(self._run_model(model, names, processes))
                free_memory()  # for the next model
        return outcomes

    def _run_model(
        self, model: ModelSpec, names: Sequence[TaskName], processes: Processes
    ) -> Iterator[Outcome]:
        pending = list(names)
        try:
            status = self.status(model, names)
            pending = [name for name, path in status.items() if not path]
            yield from (Outcome(model, name, path) for name, path in status.items() if path)
            make = kind_of(model).load(model) if pending else None
        except StanceError as error:
            yield from (Outcome(model, name, error=str(error)) for name in pending)
            return
        if make is None:
            _say(f"{model.label}: {len(status)} tasks finished earlier, 0 to run")
            return
        for at, name in enumerate(pending):
            heading = f"{model.label}: {name} ({at + 1} of {len(pending)})"
            if at == 0:
                earlier = f"{len(status) - len(pending)} tasks finished earlier"
                heading = f"{model.label}: {earlier}, {len(pending)} to run\n{heading}"
            try:
                with explained("The model failed"):
                    outcome = self._evaluate(make, model, name, processes, heading)
            except StanceError as error:
                if processes.count > 1:  # the others would wait for this one for ever
                    raise StanceError(f"{model.label}, {name}: {error}") from error
                if isinstance(error, ServerError):
                    yield from (Outcome(model, each, error=str(error)) for each in pending[at:])
                    return
                _say(f"{model.label}: {name} failed: {error}")
                outcome = Outcome(model, name, error=str(error))
            yield outcome

    def _evaluate(
        self, make: Factory, model: ModelSpec, name: TaskName, processes: Processes, heading: str
    ) -> Outcome:
        saved = SavedReplies(self.output / f".{self._job(model, name)[:16]}.replies")
        outcome = Outcome(model, name)
        try:
            method = replace(self.task(name.dataset).method(name.scheme), saved_replies=saved)
            predictor = make(method)
            _say(heading)
            outcome = self._score(predictor, model, name, processes, saved)
        finally:
            saved.close(keep=outcome.results is None or outcome.error is not None)
        return outcome

    def _score(
        self,
        predictor: Predictor,
        model: ModelSpec,
        name: TaskName,
        processes: Processes,
        saved: SavedReplies,
    ) -> Outcome:
        task, predict = self.task(name.dataset), partial(_shared_out, predictor, processes)
        # Where a model is also run with an adapter, what the user declares is about the adapter.
        is_base = not model.adapter and model.name in self._adapted
        training = check_leaks(
            str(name), task, predictor, warns=processes.is_main, is_declared_of=not is_base
        )
        posts = [row.post for row in task.splits.test[: self.limit]]
        is_resumed, start = saved.usage() is not None, time.perf_counter()
        predictions = predict(posts)
        seconds = time.perf_counter() - start
        probed = run_probes(task, posts, predict) if self.probe else {}
        if not processes.is_main:
            return Outcome(model, name)
        failed, usage = sum(each.status == FAILED for each in predictions), saved.usage()
        device = model.args.get("device", model.device)
        hardware = describe_hardware(predictor.identity, device and str(device), processes.count)
        config = {
            "model_args": model.model_args,
            "gen_kwargs": self.settings.gen_kwargs,
            "limit": self.limit,
            "batch_size": model.batch_size,
            "device": model.device,
            _JOB_KEY: None if failed else self._job(model, name),
            _PROBE_KEY: self.probe,
        }
        written = write_run(
            self.output,
            name,
            task,
            predictor,
            predictions,
            training=training,
            config=config,
            usage=usage,
            timing=None if is_resumed else Timing(seconds, hardware),
            probed=probed,
        )
        if usage:
            _say(f"{model.label}: {name} took {usage}")
        error = f"The server failed on {failed:,} rows, which count as wrong." if failed else None
        return Outcome(model, name, written, error)

    def _job(self, model: ModelSpec, name: TaskName) -> str:
        """A hash that is equal for two runs which would give the same result."""
        task, settings = self.task(name.dataset), self.settings
        metadata = settings.metadata | {"stance_wording": wording_hash(settings.wording)}
        scored = len(task.splits.test[: self.limit])
        metadata["stance_study"] = settings.wording.scheme_hash(name.scheme)
        facts = [str(name), TASK_VERSION, task.data_hash, scored, metadata, settings.gen_kwargs]
        return content_hash([model.fingerprint, *facts, settings.wording.hypotheses_hash])


def _shared_out(
    predictor: Predictor, processes: Processes, posts: Sequence[Post]
) -> list[Prediction]:
    count = processes.count
    shares = processes.gather(predictor.predict(posts[processes.rank :: count]))
    return [shares[row % count][row // count] for row in range(len(posts))]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
