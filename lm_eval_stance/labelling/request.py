"""What a user asks of `stance label` or `label()`, and the predictors that it comes to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.arguments import parse_pairs
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Predictor
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.core.stances import FOR_AGAINST, answer_words
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors.kinds import Factory, kind_of
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.schemes import steps_of
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, load_wording
from lm_eval_stance.tables.settings import TableSettings

PROMPTED_MODEL, DEFAULT_SCHEME = "google/flan-t5-large", "context_analyze"
MOST_DEMONSTRATIONS = 50


@dataclass(frozen=True)
class Request:
    table: TableSettings
    model: str | None = None
    scheme: str | Sequence[str] | None = None
    demonstrations: str | Path | None = None  # a file, or a dataset's name
    wording: str | Path | None = None
    probabilities: bool = True
    calibrate: bool = False
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    stance_column: str = "stance"
    adapter: str | Path | None = None
    backend: str | None = None
    model_args: str | Mapping[str, Any] = ""
    apply_chat_template: bool = False
    batch_size: int | str | None = None
    device: str | None = None

    @cached_property
    def spec(self) -> ModelSpec:
        args = self.model_args
        return ModelSpec(
            self.model or PROMPTED_MODEL,
            self.backend or "hf",
            parse_pairs(args) if isinstance(args, str) else args,
            str(self.adapter) if self.adapter else None,
            self.apply_chat_template,
            str(self.batch_size or "auto"),
            self.device,
        )

    @cached_property
    def methods(self) -> list[Method]:
        """One for each scheme that votes."""
        for name in ("answer_tokens", "reasoning_tokens"):
            if (count := getattr(self, name)) is not None and not re.fullmatch(
                r"[1-9]\d*", str(count)
            ):
                raise StanceError(f"{name} must be a whole number above 0, not {count!r}.")
        given = self.scheme if isinstance(self.scheme, str) else " ".join(self.scheme or ())
        names = given.lower().replace("-", "_").replace(",", " ").split()
        schemes = list(dict.fromkeys(names or [DEFAULT_SCHEME]))
        words, usual_field = answer_words(self.table.words)
        method = Method(
            schemes[0],
            words,
            self.table.target_field or usual_field,
            load_wording(Path(self.wording or DEFAULT_WORDING)),
            probabilities=self.probabilities or self.calibrate,
            answer_tokens=self.answer_tokens,
            reasoning_tokens=self.reasoning_tokens,
            in_chunks=True,
        )
        steps = [step for name in schemes for step in steps_of(name)]
        if any(step.shows_demonstrations for step in steps):
            source = self.demonstrations or ("semeval" if words == FOR_AGAINST else "pheme")
            rows, inherited = self._demonstrations(source)
            method = replace(method, demonstrations=rows, labeller_saw=inherited)
        elif self.demonstrations:
            raise StanceError("Only the fsp scheme shows demonstrations. Choose that scheme.")
        return [replace(method, scheme=name) for name in schemes]

    def load(self, make: Factory | None = None) -> list[Predictor]:
        methods = self.methods
        predictors = list(map(make or kind_of(self.spec).load(self.spec), methods))
        for adapter in predictors[0].identity.adapters:
            if adapter.mismatch:
                raise StanceError(adapter.mismatch)
        if self.calibrate and not all(each.record.probabilities for each in predictors):
            raise StanceError(f"Calibration needs probabilities, and {self.spec.name} gives none.")
        return predictors

    def _demonstrations(self, source: str | Path) -> tuple[Sequence[Row], SeenPosts]:
        if isinstance(source, str) and source.lower() in DATASETS:
            return load_splits(DATASETS[source.lower()]).fewshot, NONE_SEEN
        rows, inherited = GoldFile(Path(source).expanduser(), like=self.table).read()
        if len(rows) > MOST_DEMONSTRATIONS:
            raise StanceError(
                f"{source} has {len(rows):,} demonstrations, and every prompt shows them all. Keep "
                f"at most {MOST_DEMONSTRATIONS}, or train on them with stance finetune."
            )
        return rows, inherited
