"""The class behind every stance task's YAML file."""

import inspect
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lm_eval.api.filter import FilterEnsemble
from lm_eval.api.model import LM
from lm_eval.api.task import ConfigurableTask

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.chat import Chat
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, print_uncaught_plainly
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.splits import load_splits, to_dataset_dict
from lm_eval_stance.evaluation import scoring
from lm_eval_stance.evaluation.leaks import check_leaks
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.task import Task, logger
from lm_eval_stance.harness.filters import TaskRun
from lm_eval_stance.harness.plugin import version_problem
from lm_eval_stance.predictors.prompted import PromptedPredictor
from lm_eval_stance.prompts.schemes import shows_demonstrations

if TYPE_CHECKING:
    from lm_eval_stance.backends.server.harness_model import HarnessServedModel

# lm-eval options that would be recorded in the results, yet have no effect on a scheme.
_UNUSED_OPTIONS = ("description", "doc_to_text", "gen_prefix", "use_prompt")


class StanceTask(ConfigurableTask):  # type: ignore[misc]
    """Its own keys are `scheme`, `likelihood` and `study`. The dataset is `dataset_name`."""

    def __init__(self, config: dict[str, Any]) -> None:
        if problem := version_problem():
            raise StanceError(problem)
        config = {key: value for key, value in config.items() if key != "class"}
        if unused := [option for option in _UNUSED_OPTIONS if config.get(option)]:
            raise StanceError(
                f"Stance tasks take their prompts from stance_wording, not {unused[0]}."
            )
        self._scheme = config.pop("scheme") + ("_ll" if config.pop("likelihood", False) else "")
        if study := config.pop("study", None):
            file = Path(config["metadata"]["config_source"]).parent / study
            config["metadata"] = config["metadata"] | {"stance_study": str(file.resolve())}
        settings = TaskSettings(config["metadata"], {})
        self._steps = settings.wording.steps_of(self._scheme)
        dataset = settings.dataset(config["dataset_name"])
        self._task = Task(dataset, load_splits(dataset), settings)
        self._run: TaskRun | None = None
        self._saved_replies = SavedReplies()
        shots = len(self._task.splits.fewshot) if shows_demonstrations(self._steps) else 0
        own = {"metadata": without_secrets(config["metadata"]), "num_fewshot": shots}
        super().__init__(config=config | own)

    def download(self, *_args: Any, **_kwargs: Any) -> None:
        self.dataset = to_dataset_dict(
            test=self._task.splits.test, fewshot=self._task.splits.fewshot
        )

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        """`--num_fewshot` is for the other benchmarks in a run."""
        if key != "num_fewshot":
            super().set_config(key, value, update)
        elif value != self.config.num_fewshot:
            logger.warning(
                f"{self.task_name} keeps its own {self.config.num_fewshot} demonstrations."
            )

    def doc_to_text(self, doc: dict[str, Any], *_args: Any) -> str:
        """The first step's prompt, before anything that depends on the model."""
        renderer = self._task.method(self._scheme).renderer()
        return renderer.first_prompt(self._steps, _row(doc).post)

    def doc_iterator(self, *, samples: list[int] | None = None, **kwargs: Any) -> Any:
        # lm-eval searches `samples` for every row.
        return super().doc_iterator(samples=set(samples or ()), **kwargs)

    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        rank: int = 0,
        world_size: int = 1,
        system_instruction: str | None = None,
        chat_template: Any = None,
        **_unused: Any,  # among them `cache_requests`, whose key ignores our settings
    ) -> None:
        self._check_repeats()
        self._check_rows(limit, samples, world_size)
        if isinstance(samples, list):
            # In place: lm-eval takes the rows in order, but numbers them by this list.
            samples[:] = sorted(set(samples))
        docs = list(
            self.doc_iterator(rank=rank, limit=limit, world_size=world_size, samples=samples)
        )
        # Only now are --gen_kwargs known, and any change that `process_docs` makes to the rows.
        settings = TaskSettings(self._task.settings.metadata, self.config.generation_kwargs or {})
        splits = replace(self._task.splits, test=tuple(map(_row, self.eval_docs.to_list())))
        task = self._task = Task(self._task.dataset, splits, settings)

        lm = _running_lm()
        model = self._model(lm, Chat.of(chat_template, system_instruction))
        predictor = PromptedPredictor(model, task.method(self._scheme))
        leaked = check_leaks(self.task_name, task, predictor, warns=rank == 0)
        self._describe = partial(task.metadata, predictor, leaked=leaked, samples=samples)
        self._run = TaskRun(predictor.start([_row(doc).post for _, doc in docs]), model, lm)
        self._is_main = rank == 0
        self._instances = self._run.requests
        per_row = len(self._instances) // len(docs)
        for index, request in enumerate(self._instances):
            request.doc_id, request.doc = docs[index // per_row]

    def apply_filters(self) -> None:
        for ensemble in self._filters:
            filters = [partial(make_filter, run=self._run) for make_filter in ensemble.filters]
            FilterEnsemble(ensemble.name, filters).apply(self._instances)
        if self._run is not None:
            tally = self._run.tally()
            if self._is_main:
                tally.warn(self.task_name, self._run.predictions)
            self.config.metadata = self._describe(tally, usage=self._saved_replies.usage())
            # The predictions take as much memory again as the records, and the model far more.
            del self._describe
            self._run = None

    def process_results(self, doc: dict[str, Any], results: list[str]) -> dict[str, Any]:
        if "bypass" in self._metric_fn_list:  # --predict_only
            return {"bypass": None}
        outcome = doc["label"], json.loads(results[0])["label"]
        return scoring.row_values(doc["text"], outcome, doc.get("language", ""))

    def aggregation(self) -> dict[str, Any]:
        return {
            **super().aggregation(),
            **scoring.aggregations(self._task.scorer, self._task.languages),
        }

    def higher_is_better(self) -> dict[str, bool]:
        by_language = [f"macro_f1_{language}" for language in self._task.languages]
        return {**super().higher_is_better(), **dict.fromkeys((*METRICS, *by_language), True)}

    def _model(self, lm: LM, chat: Chat) -> "HarnessModel | HarnessServedModel":
        spec, decoding = (
            traits.spec_of(lm, self._task.settings.model_args),
            self._task.settings.decoding,
        )
        if not traits.is_known_server(traits.uncached(lm)):
            return HarnessModel(lm, chat, spec, task_name=self.task_name, gen_kwargs=decoding)
        from lm_eval_stance.backends.server import harness_model  # its client is slow to import

        self._saved_replies = harness_model.saved_replies(lm, decoding)
        return harness_model.HarnessServedModel(
            lm, chat, spec, self._saved_replies, gen_kwargs=decoding
        )

    def _check_repeats(self) -> None:
        if self.config.repeats != 1:
            raise StanceError(f"{self.task_name} reads one answer a row. Set repeats to 1.")

    def _check_rows(self, limit: int | None, samples: list[int] | None, processes: int) -> None:
        rows = len(self.eval_docs)
        if samples and not all(isinstance(row, int) and 0 <= row < rows for row in samples):
            raise StanceError(f"--samples for {self.task_name} must be from 0 to {rows - 1}.")
        chosen = len(set(samples)) if samples else rows if limit is None else min(limit, rows)
        if chosen < processes:
            raise StanceError(
                f"{self.task_name} needs a row for each process, and has {chosen} for {processes}. "
                "Raise --limit."
            )


def _row(doc: dict[str, Any]) -> Row:
    return Row(
        doc["id"], doc["text"], doc["target"], doc["context"], doc["label"], doc.get("language", "")
    )


def _running_lm() -> LM:
    """lm-eval hands its model to neither tasks nor filters, so take it from the caller."""
    frame = inspect.currentframe()
    while frame is not None:
        caller = frame.f_globals.get("__name__"), frame.f_code.co_name
        if caller == ("lm_eval.evaluator", "evaluate"):
            return frame.f_locals["lm"]
        frame = frame.f_back
    raise StanceError("Run stance tasks through lm_eval.evaluate or lm_eval.simple_evaluate.")


print_uncaught_plainly()
