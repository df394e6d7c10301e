"""The class behind every stance task's YAML file."""

import inspect
import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import datasets
from lm_eval import evaluator_utils
from lm_eval.api.model import LM
from lm_eval.api.task import ConfigurableTask
from lm_eval.config.task import TaskConfig

from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.chat import Chat
from lm_eval_stance.backends.lm.model import HarnessModel
from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.errors import StanceError, explained, print_uncaught_plainly
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.evaluation import scoring
from lm_eval_stance.evaluation.leaks import LeakError, check_leaks
from lm_eval_stance.evaluation.scoring import CALIBRATED, HEADLINE
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.tally import Tally, logger
from lm_eval_stance.harness.filters import CalibratedFilter, StanceFilter, TaskRun, filtered
from lm_eval_stance.harness.plugin import version_problem
from lm_eval_stance.harness.task_keys import checked_keys
from lm_eval_stance.harness.task_rows import task_and_docs
from lm_eval_stance.predictors.prompted import PromptedPredictor
from lm_eval_stance.prompts.schemes import shows_demonstrations

if TYPE_CHECKING:
    from lm_eval_stance.backends.server.harness_model import HarnessServedModel


class StanceTask(ConfigurableTask):  # type: ignore[misc]
    """One dataset under one scheme. `task_keys` lists what its file may set."""

    def __init__(self, config: dict[str, Any]) -> None:
        if problem := version_problem():
            raise StanceError(problem)
        _let_aggregations_give_errors()
        own, config = config, checked_keys(config)
        self._scheme = own["scheme"] + ("_ll" if own.get("likelihood") else "")
        metadata: dict[str, Any] = (config.get("metadata") or {}) | {"version": TASK_VERSION}
        if study := own.get("study"):
            metadata["stance_study"] = str(
                (Path(metadata["config_source"]).parent / study).resolve()
            )
        settings = TaskSettings(metadata, {})
        self._steps = settings.wording.steps_of(self._scheme)
        is_users = config.get("dataset_path") or config.get("custom_dataset")
        name = (not is_users and config.get("dataset_name")) or own.get("stance_dataset", CUSTOM)
        self._task, self._docs = task_and_docs(
            TaskConfig(**config),
            name,
            settings,
            shows_demonstrations=shows_demonstrations(self._steps),
        )
        self._rows = {row.id: row for row in self._task.splits.test}
        self._run: TaskRun | None = None
        self._saved_replies, self._is_withheld = SavedReplies(), False
        config |= {
            "metadata": without_secrets(metadata),
            "num_fewshot": self._task.shots(self._scheme),
            "filter_list": self._with_our_filters(config.get("filter_list") or []),
            "dataset_name": config.get("dataset_name") if is_users else name,
        }
        with explained(f"Cannot use the metrics or filters of {config.get('task')}"):
            super().__init__(config=config)
            self._try_further_metrics()

    def _with_our_filters(self, given: list[dict[str, Any]]) -> list[dict[str, Any]]:
        ours: dict[str, Any] = {HEADLINE: StanceFilter}
        ours |= {CALIBRATED: CalibratedFilter} if self._scheme.endswith("_ll") else {}
        for each in given:
            functions = {step["function"] for step in each["filter"]}
            if each["name"] in (HEADLINE, CALIBRATED) and functions - {
                ours.get(each["name"]),
                "take_first",
            }:
                raise StanceError(
                    f"A stance task's filter {each['name']!r} is its own. Give yours another name."
                )
        listed = [{"name": name, "filter": [{"function": ours[name]}]} for name in ours]
        return listed + [each for each in given if each["name"] not in ours]

    def _try_further_metrics(self) -> None:
        """Tries the user's metrics on a few rows, so that none fails after hours of generating."""
        if self.config.metric_list and not self.config.process_results:
            docs = {doc["label"]: doc for doc in self._docs}.values()
            scored = [self._further_metrics(doc, self.doc_to_target(doc)) for doc in docs]
            for name, aggregate in self._aggregation_list.items():
                if values := [each[name] for each in scored if name in each]:
                    float(aggregate(values))

    def download(self, *_args: object, **_kwargs: object) -> None:
        self.dataset = datasets.DatasetDict(test=datasets.Dataset.from_list(self._docs))

    @property
    def eval_docs(self) -> Any:
        return self.dataset["test"]

    def test_docs(self) -> Any:
        return self.eval_docs

    def fewshot_docs(self) -> None:
        """The scheme shows its demonstrations itself."""

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        """Takes one of lm-eval's overrides, except `--num_fewshot`, which is for a run's other
        tasks."""
        if key != "num_fewshot":
            super().set_config(key, value, update)
        elif value != self.config.num_fewshot:
            logger.warning(
                f"{self.task_name} keeps its own {self.config.num_fewshot} demonstrations."
            )

    def doc_to_text(self, doc: dict[str, Any], *_args: object) -> str:
        """The first step's prompt, before anything that depends on the model."""
        renderer = self._task.method(self._scheme).renderer()
        return renderer.first_prompt(self._steps, self._rows[doc["id"]].post)

    def doc_to_target(self, doc: dict[str, Any], *_args: object) -> str:
        """The word that the prompt asks for."""
        return self._task.dataset.words.word_for(doc["label"])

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
        fewshot_as_multiturn: bool = False,
        **_unused: object,  # among them `cache_requests`, whose key ignores our settings
    ) -> None:
        self._check_rows(limit, samples, world_size)
        if isinstance(samples, list):
            # In place: lm-eval takes the rows in order, but numbers them by this list.
            samples[:] = sorted(set(samples))
        docs = list(
            self.doc_iterator(rank=rank, limit=limit, world_size=world_size, samples=samples)
        )
        # Only now are --gen_kwargs known.
        settings = TaskSettings(self._task.settings.metadata, self.config.generation_kwargs or {})
        task = self._task = replace(self._task, settings=settings)

        lm = _running_lm()
        model = self._model(lm, Chat.of(chat_template, system_instruction))
        predictor = PromptedPredictor(
            model, task.method(self._scheme, in_turns=fewshot_as_multiturn)
        )
        try:
            training = check_leaks(self.task_name, task, predictor, warns=rank == 0)
        except LeakError as error:
            if not task.dataset.part_of:
                raise
            training, self._is_withheld = error.training, True  # the suite's other parts go on
            logger.warning(f"No score for this part, and so no mean for the suite. {error}")
        self._describe = partial(task.metadata, predictor, training=training, samples=samples)
        posts = [self._rows[doc["id"]].post for _, doc in docs]
        self._run, self._is_main = TaskRun(predictor.start(posts), model, lm), rank == 0
        self._instances = self._run.requests
        self._per_row = len(self._instances) // len(docs)
        for index, request in enumerate(self._instances):
            request.doc_id, request.doc = docs[index // self._per_row]
        # By which lm-eval evens out the processes' shares.
        self.OUTPUT_TYPE = self._instances[0].request_type

    def apply_filters(self) -> None:
        """Runs the scheme's other steps, and leaves one request a row, with its records."""
        if (run := self._run) is None:
            return
        predictions = run.finish()
        self.OUTPUT_TYPE, self._instances = "generate_until", self._instances[:: self._per_row]
        docs = [request.doc for request in self._instances]
        by_filter = {each.name: filtered(each, predictions, run, docs) for each in self._filters}
        for at, (request, found) in enumerate(zip(self._instances, predictions, strict=True)):
            request.resps = [found.steps[0].output or found.word]
            for name, own in by_filter.items():
                request.filtered_resps[name] = scoring.sample_record(own[at])
        rows = [self._rows[doc["id"]] for doc in docs]
        first, *others = run.from_all_processes([Tally.of(rows, by_filter)])
        tally: Tally = sum(others, first)
        if self._is_main:
            tally.warn(self.task_name, predictions)
        self.config.metadata = self._describe(tally, usage=self._saved_replies.usage())
        # The predictions take as much memory again as the records, and the model far more.
        del self._describe
        self._run = None

    def process_results(self, doc: dict[str, Any], results: list[str]) -> dict[str, Any]:
        if "bypass" in self._metric_fn_list:  # --predict_only
            return {"bypass": None}
        record = json.loads(results[0])
        row, stance = self._rows[doc["id"]], record["label"]
        ours = scoring.row_values(row, stance, asked_again=record["asked_again"])
        word = self._task.dataset.words.word_for(stance) if stance else ""
        further = {} if self._is_withheld else self._further_metrics(doc, word)
        if taken := sorted(further.keys() & ours.keys()):
            raise StanceError(f"A stance task works out {taken[0]} itself. Rename yours.")
        return ours | further

    def _further_metrics(self, doc: dict[str, Any], word: str) -> dict[str, Any]:
        if not (self.config.metric_list or self.config.process_results):
            return {}
        return dict(super().process_results(doc, [word]))

    def aggregation(self) -> dict[str, Any]:
        task = self._task
        ours = scoring.aggregations(task.scorer, task.languages, withheld=self._is_withheld)
        return {**super().aggregation(), **ours}

    def higher_is_better(self) -> dict[str, bool]:
        ours = scoring.aggregations(self._task.scorer, self._task.languages)
        return {**super().higher_is_better(), **dict.fromkeys(ours, True)}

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


@cache
def _let_aggregations_give_errors() -> None:
    """lm-eval has a standard error only for its own aggregations. Those keep theirs."""
    usual = evaluator_utils.stderr_for_metric

    def stderr_for_metric(metric: Any, bootstrap_iters: int) -> Any:
        is_ours = isinstance(metric, scoring.Aggregation)
        return metric.standard_error if is_ours else usual(metric, bootstrap_iters)

    evaluator_utils.stderr_for_metric = stderr_for_metric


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
