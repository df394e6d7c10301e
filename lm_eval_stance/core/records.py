"""Which model it was, and how it was asked. Results, side files and progress store both."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from lm_eval_stance.core.secrets import without_secrets

TASK_VERSION = 3  # rises with any change that can move a score

TrainingData = Literal["known", "unknown"]


@dataclass(frozen=True)
class AdapterIdentity:
    name: str
    weights_hash: str
    training_data: TrainingData
    trained_on: list[str] | None  # datasets and files
    mismatch: str | None  # how the base model or chat template differs from its training's


@dataclass
class ModelIdentity:
    model: str
    backend: str = "hf"
    model_args: dict[str, Any] = field(default_factory=dict)
    server: str | None = None
    revision: str | None = None  # the commit, for a model from the Hub
    dtype: str | None = None  # that it computes in
    apply_chat_template: bool = False
    chat_template_hash: str | None = None
    adapters: list[AdapterIdentity] = field(default_factory=list)
    training_data: TrainingData = "known"  # unknown if it was trained on stance by someone else

    def __post_init__(self) -> None:
        self.server = without_secrets(self.server)
        self.model_args = json.loads(json.dumps(without_secrets(self.model_args), default=str))


@dataclass(frozen=True)
class RunRecord:
    scheme: str
    words: str
    target_field: str
    wording_hash: str  # of the prompts, whether or not this predictor reads them
    probabilities: bool
    likelihood: bool = False
    hypotheses_hash: str | None = None
    demonstrations_hash: str | None = None  # or that of the rows which a baseline learnt from
    label_map: dict[str, str] | None = None
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    task_version: int = TASK_VERSION
