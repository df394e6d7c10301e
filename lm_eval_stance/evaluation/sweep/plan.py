"""A sweep file: which models to run on which tasks."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from lm_eval_stance.backends.arguments import as_text_pairs, parse_pairs
from lm_eval_stance.backends.checkpoint import lacks_head
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import Settings, read_yaml, validated
from lm_eval_stance.predictors.baselines import LEARNERS
from lm_eval_stance.predictors.defaults import completed

_SHIPPED = Path(__file__).parent


def _listed(value: object) -> object:
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


def _paired(value: object) -> object:
    return parse_pairs(value, "model_args or gen_kwargs") if isinstance(value, str) else value


def _named(value: object) -> object:
    return {"model": value} if isinstance(value, str) else value


# Each also takes the text that lm-eval's command line would.
Names = Annotated[list[str], BeforeValidator(_listed)]
Pairs = Annotated[dict[str, Any], BeforeValidator(_paired)]
LabelMap = Annotated[str, BeforeValidator(as_text_pairs)]
BatchSize = Annotated[str, BeforeValidator(str)]


class PlannedModel(Settings):
    """What it leaves unset comes from the plan."""

    model: str = ""  # or none, to run each adapter alone
    adapters: Names = []  # each is run beside the model itself
    server: str | None = None
    backend: str | None = None
    model_args: Pairs = {}
    apply_chat_template: bool | None = None
    batch_size: BatchSize | None = None
    label_map: LabelMap = ""

    @model_validator(mode="after")
    def _check_named(self) -> Self:
        if not self.model and not self.adapters:
            raise ValueError("model is missing")
        return self


class Plan(Settings):
    """What a sweep is to run, from its file and its options."""

    format_version: Literal[1] = 1
    models: Annotated[
        list[Annotated[PlannedModel, BeforeValidator(_named)]], BeforeValidator(_listed)
    ] = []
    tasks: Names = []
    study: str | None = None
    probe: bool = False
    limit: PositiveInt | None = None
    server: str | None = None
    backend: str = "hf"
    model_args: Pairs = {}
    apply_chat_template: bool = False
    batch_size: BatchSize = "auto"
    device: str | None = None
    label_map: LabelMap = ""
    metadata: dict[str, Any] = {}
    gen_kwargs: Pairs = {}

    def specs(self) -> list[ModelSpec]:
        specs: list[ModelSpec] = []
        for each in self.models:
            chat = each.apply_chat_template
            is_served = not each.backend and each.model.lower() not in LEARNERS
            base = ModelSpec(
                each.model,
                each.backend or self.backend,
                self.model_args | each.model_args,
                apply_chat_template=self.apply_chat_template if chat is None else chat,
                batch_size=each.batch_size or self.batch_size,
                device=self.device,
                label_map=each.label_map or self.label_map,
                server=each.server or (self.server if is_served else None),
            )
            adapted = [replace(base, adapter=adapter) for adapter in each.adapters]
            specs += (
                adapted if adapted and (not each.model or lacks_head(base)) else [base, *adapted]
            )
        return list(map(completed, specs))


def load_plan(name: str | None, flags: dict[str, Any]) -> Plan:
    """Reads a sweep's plan.

    `name` is a shipped sweep or a file. A flag replaces a top-level key, or adds to one.
    """
    plan = Plan()
    if name is not None:
        path = {file.stem: file for file in _SHIPPED.glob("*.yaml")}.get(name, Path(name))
        plan = validated(Plan, read_yaml(path), path)
    kept = plan.model_dump()
    for key, value in flags.items():
        kept[key] = kept[key] | value if isinstance(value, dict) else value
    plan = validated(Plan, kept, "these options")
    if not plan.models or not (plan.tasks or plan.study):
        raise StanceError("A sweep needs models and tasks: give --model and --tasks, or a file.")
    return plan
