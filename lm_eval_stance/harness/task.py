"""The class behind every stance task's YAML file."""

import inspect
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

from lm_eval.api.filter import FilterEnsemble
from lm_eval.api.model import LM
from lm_eval.api.task import ConfigurableTask

from lm_eval_stance.backends.chat import Chat
from lm_eval_stance.backends.checks import check_likelihoods
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.training_record import RESULT_VERSION
from lm_eval_stance.backends.traits import compute_dtype, special_tokens
from lm_eval_stance.core.errors import StanceError, print_uncaught_plainly
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import METRICS, Scorer
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.secrets import protect, without_secrets
from lm_eval_stance.datasets.gold_file import CUSTOM
from lm_eval_stance.datasets.splits import data_hash, load_splits, to_dataset_dict
from lm_eval_stance.evaluation import settings
from lm_eval_stance.evaluation.leaks import check_adapters
from lm_eval_stance.harness import scoring
from lm_eval_stance.harness.plugin import version_problem
from lm_eval_stance.harness.task_run import TaskRun
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.runner import SchemeRun
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.prompts.wording import wording_hash

# lm-eval options that would be recorded in the results, yet have no effect on a scheme.
_UNUSED_OPTIONS = ("description", "doc_to_text", "gen_prefix", "use_prompt")


class StanceTask(ConfigurableTask):  # type: ignore[misc]
    """Takes two keys of its own, `scheme` and `likelihood`, and the dataset from `dataset_name`."""

    def __init__(self, config: dict[str, Any]) -> None:
        if problem := version_problem():
            raise StanceError(problem)
        config = {key: value for key, value in config.items() if key != "class"}
        if unused := [option for option in _UNUSED_OPTIONS if config.get(option)]:
            raise StanceError(
                f"Stance tasks take their prompts from stance_wording, not {unused[0]}."
            )
        settings.check_keys(config["metadata"])
        self._model_args = settings.model_args(config["metadata"])
        protect(self._model_args)
        config["metadata"] = without_secrets(config["metadata"])
        self._scheme_name = config.pop("scheme")
        self._scheme = SCHEMES[self._scheme_name]
        self._likelihood = config.pop("likelihood", False)
        self._source = settings.chosen_dataset(config["dataset_name"], config["metadata"])
        self._wording = settings.chosen_wording(config["metadata"])
        self._splits = load_splits(self._source)
        self._record: dict[str, object] = {}
        self._run: TaskRun | None = None
        if self._source.name == CUSTOM:
            config["metadata"] = config["metadata"] | {
                "stance_words": f"{self._source.words.agree}/{self._source.words.disagree}",
                "stance_target_field": self._source.target_field,
            }
        super().__init__(config=config)

    def download(self, *_args: Any, **_kwargs: Any) -> None:
        self.dataset = to_dataset_dict(self._splits)

    def doc_to_text(self, doc: dict[str, Any], *_args: Any) -> str:
        """The first step's prompt, before anything that depends on the model."""
        renderer, step = self._renderer(set()), self._scheme[0]
        return renderer.render(step, renderer.free_texts(step, _row(doc).post, {}))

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
        self._check_shots()
        self._check_rows(limit, samples, world_size)
        if isinstance(samples, list):
            # In place: lm-eval takes the rows in order, but numbers them by this list.
            samples[:] = sorted(set(samples))
        docs = list(
            self.doc_iterator(rank=rank, limit=limit, world_size=world_size, samples=samples)
        )

        metadata, gen_kwargs = self.config.metadata, self.config.generation_kwargs or {}
        model = HarnessModel(
            _running_lm(),
            Chat(chat_template, system_instruction),
            task_name=self.task_name,
            gen_kwargs=settings.decoding_settings(gen_kwargs),
            model_args=self._model_args,
        )
        all_rows = tuple(map(_row, self.eval_docs.to_list()))
        adapters = check_adapters(self.task_name, all_rows, model, metadata)
        if self._likelihood:
            check_likelihoods(model.backend, model.thinking)
        budgets = settings.token_budgets(
            metadata, gen_kwargs, model.thinking.expected, model.window
        )
        scheme_run = SchemeRun(
            self._scheme,
            self._renderer(special_tokens(model.backend)),
            model,
            [_row(doc).post for _, doc in docs],
            budgets,
            likelihood=self._likelihood,
        )
        self._run = TaskRun(self.task_name, scheme_run, model)

        self._instances = self._run.requests
        per_row = len(self._instances) // len(docs)
        for index, request in enumerate(self._instances):
            request.doc_id, request.doc = docs[index // per_row]
        self._record = {
            "format_version": RESULT_VERSION,
            "dataset": self._source.name,
            "stances": self._scorer.stances,
            "scheme": self._scheme_name,
            "likelihood": self._likelihood,
            "data_hash": data_hash(replace(self._splits, test=all_rows)),
            "wording_hash": wording_hash(self._wording),
            "answer_tokens": budgets.answer,
            "reasoning_tokens": budgets.reasoning,
            "dtype": compute_dtype(model.backend),
            "samples_hash": content_hash(samples) if samples else None,
            "adapters": adapters,
            "overrides": [key for key in settings.OVERRIDES if settings.is_set(metadata, key)],
        }

    def apply_filters(self) -> None:
        for ensemble in self._filters:
            filters = [partial(make_filter, run=self._run) for make_filter in ensemble.filters]
            FilterEnsemble(ensemble.name, filters).apply(self._instances)
        if self._run is not None:
            self.config.metadata[settings.RECORD_KEY] = self._record | asdict(self._run.tally)
            self._run = None  # its transcripts take as much memory again as the records

    def process_results(self, doc: dict[str, Any], results: list[str]) -> dict[str, Any]:
        if "bypass" in self._metric_fn_list:  # --predict_only
            return {"bypass": None}
        return scoring.process_results(doc, results)

    def aggregation(self) -> dict[str, Any]:
        return {**super().aggregation(), **scoring.aggregations(self._scorer)}

    def higher_is_better(self) -> dict[str, bool]:
        return {**super().higher_is_better(), **dict.fromkeys(METRICS, True)}

    @cached_property
    def _scorer(self) -> Scorer:
        """For all of the dataset's stances, whichever of them a limit leaves."""
        return Scorer.of(self.eval_docs["label"][:])

    def _renderer(self, tokens_to_defuse: set[str]) -> Renderer:
        field, words = self._source.target_field, self._source.words
        return Renderer(self._wording, field, words, self._splits.fewshot, tokens_to_defuse)

    def _check_shots(self) -> None:
        shows_any = any(step.shows_demonstrations for step in self._scheme)
        shots = len(self._splits.fewshot) if shows_any else 0
        if self.config.num_fewshot not in (None, shots):
            raise StanceError(
                f"{self.task_name} always shows {shots} demonstrations, and cannot show "
                f"{self.config.num_fewshot}. Drop --num_fewshot: fsp is the few-shot scheme."
            )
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
    return Row(doc["id"], doc["text"], doc["target"], doc["context"], doc["label"])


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
