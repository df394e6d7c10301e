"""Reads the stance tasks out of a results file, whether lm-eval or a sweep wrote it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, JsonValue

from lm_eval_stance.backends.arguments import HF_NAMES
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.evaluation.result_record import ResultRecord, upgraded
from lm_eval_stance.evaluation.settings import RECORD_KEY

ADAPTER_ARGS = ("peft", "lora_local_path")


def _as_mapping(given: object) -> object:
    if isinstance(given, str):
        return dict(pair.partition("=")[::2] for pair in given.split(",") if pair)
    return given or {}


Pairs = Annotated[dict[str, JsonValue], BeforeValidator(_as_mapping)]


class _Asked(BaseModel):
    """How the whole run was asked for."""

    model: str
    model_args: Pairs = {}
    gen_kwargs: Pairs = {}
    limit: float | None = None
    model_dtype: str | None = None
    model_sha: str | None = None
    torch_seed: int | None = None


class _TaskConfig(BaseModel):
    metadata: Pairs = {}


class ResultsFile(BaseModel):
    """The keys of lm-eval's results file that bear on a stance run."""

    results: dict[str, dict[str, JsonValue]]
    configs: dict[str, _TaskConfig]
    sizes: dict[str, dict[str, int]] = Field(alias="n-samples")
    config: _Asked
    date: float | None = None
    model_source: str | None = None
    chat_template: JsonValue = None
    chat_template_sha: str | None = None
    system_instruction_sha: str | None = None

    def tasks(self) -> Iterator["TaskResult"]:
        """Its stance tasks."""
        names_adapter = any(name in self.config.model_args for name in ADAPTER_ARGS)
        for name, config in self.configs.items():
            if isinstance(stored := config.metadata.get(RECORD_KEY), dict):
                record = upgraded(stored, names_adapter=names_adapter)
                yield TaskResult(name, record, self.results[name], config.metadata, self)


@dataclass(frozen=True)
class TaskResult:
    """One stance task's part of a results file."""

    name: str
    record: ResultRecord
    scores: Mapping[str, JsonValue]  # by lm-eval's keys, such as "macro_f1,none"
    metadata: Mapping[str, JsonValue]
    file: ResultsFile

    @property
    def filters(self) -> list[str]:
        """The names of the filters that it has scores for."""
        return [key.partition(",")[2] for key in self.scores if key.startswith("macro_f1,")]

    @property
    def language_metrics(self) -> dict[str, str]:
        """The names of the languages' own metrics, by language."""
        found = filter(None, (re.fullmatch(r"(macro_f1_([a-z]{2})),\w+", k) for k in self.scores))
        return dict(sorted((each[2], each[1]) for each in found))

    def score(self, metric: str = "macro_f1", filter_name: str | None = None) -> float:
        return float(str(self._figure(metric, "", filter_name)))

    def standard_error(
        self, metric: str = "macro_f1", filter_name: str | None = None
    ) -> float | None:
        error = self._figure(metric, "_stderr", filter_name)
        return None if error == "N/A" else float(str(error))

    @property
    def identity(self) -> ModelIdentity:
        """The model as the whole file names it, which a record of any version has beside it."""
        file, asked, own = self.file, self.file.config, self.record.identity
        args = dict(asked.model_args)
        name = args.pop("pretrained", None) or args.pop("model", None) or asked.model
        return replace(
            own,
            model=str(name).rstrip("/"),
            backend="hf" if file.model_source in HF_NAMES else file.model_source or "",
            model_args=args,
            revision=asked.model_sha,
            dtype=own.dtype or asked.model_dtype,
            apply_chat_template=file.chat_template is not None,
            chat_template_hash=file.chat_template_sha,
        )

    def _figure(self, metric: str, ending: str, filter_name: str | None) -> JsonValue:
        if self.record.silence_is_neutral:  # which made the paper's score the only one
            metric = metric.removesuffix("_paper")
        return self.scores[f"{metric}{ending},{filter_name or self.record.headline}"]


def read_run(path: Path) -> TaskResult:
    """The one task of a results file that `write_run` wrote."""
    return next(ResultsFile.model_validate(json.loads(path.read_bytes())).tasks())
