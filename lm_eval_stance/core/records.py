"""Which model it was, and how it was asked. Results, side files and progress store both."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from lm_eval_stance.core.secrets import without_secrets

TASK_VERSION = 7  # rises with any change that can move a score

FIRST_READING = "first"  # of an NLI model, in whatever was stored before readings had names

TrainingData = Literal["known", "unknown"]
AnswerProtocol = Literal["fair", "paper"]  # the paper gives 50 tokens, and asks only once
LikelihoodSource = Literal["exact", "top_logprobs"]


@dataclass(frozen=True)
class AdapterIdentity:
    """Which adapter it was, and what is known of its training."""

    name: str
    weights_hash: str
    training_data: TrainingData
    trained_on: list[str] | None  # datasets and files
    mismatch: str | None  # how the base model or chat template differs from its training's


@dataclass
class ModelIdentity:
    """Which model it was, as loading it showed. It never holds a key."""

    model: str
    backend: str = "hf"
    model_args: dict[str, Any] = field(default_factory=dict)
    server: str | None = None
    served_as: str | None = None  # the server's own name for it, which may hold a date
    revision: str | None = None  # the commit, for a model from the Hub
    dtype: str | None = None  # that it computes in
    apply_chat_template: bool = False
    chat_template_hash: str | None = None
    chat_template_date: str | None = None  # that a template which tells the date is given
    adapters: list[AdapterIdentity] = field(default_factory=list)
    training_data: TrainingData = "known"  # unknown if it was trained on stance by someone else
    one_pass: bool = False  # an NLI model reads a post once, with all its hypotheses
    reading: str | None = None  # its hypotheses and rule, by their name in nli_readings.yaml

    def __post_init__(self) -> None:
        self.server = without_secrets(self.server)
        self.model_args = json.loads(json.dumps(without_secrets(self.model_args), default=str))


@dataclass(frozen=True)
class RunRecord:
    """How a model was asked."""

    scheme: str
    words: str
    target_field: str
    wording_hash: str  # of the prompts, whether or not this predictor reads them
    probabilities: bool
    likelihood: bool = False
    scheme_hash: str | None = None  # of a user's own scheme
    hypotheses_hash: str | None = None
    demonstrations_hash: str | None = None  # or that of the rows which a baseline learnt from
    label_map: dict[str, str] | None = None
    protocol: AnswerProtocol | None = None
    fewshot_as_multiturn: bool = False
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    likelihood_source: LikelihoodSource | None = None
    request_settings: dict[str, Any] | None = None  # what a server was really sent
    task_version: int = TASK_VERSION


@dataclass(frozen=True)
class Usage:
    """What a server answered, by its own count."""

    requests: int
    input_tokens: int
    output_tokens: int  # thinking included

    def __str__(self) -> str:
        tokens = f"{self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        return f"{self.requests:,} requests, {tokens}"
