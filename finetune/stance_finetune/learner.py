"""A loaded model that can be trained, asked, and put back as it was."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast

import torch

from lm_eval_stance.backends.checkpoint import read_config
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.seen import NONE_SEEN
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.kinds import is_encoder, kind_of
from lm_eval_stance.prompts.wording import Wording, load_wording
from stance_finetune.head import fit_head
from stance_finetune.mix import Drawn, Mix
from stance_finetune.precision import DTYPES, best_precision
from stance_finetune.recipe import Recipe
from stance_finetune.recomputing import recomputing
from stance_finetune.students.encoder import (
    ClassifierStudent,
    EncoderExample,
    EncoderStudent,
    NliStudent,
)
from stance_finetune.students.generative import GenerativeStudent
from stance_finetune.students.student import Student, examples_of
from stance_finetune.trainer import RecipeTrainer

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Setup:
    """All that decides how a model is trained, whatever the data."""

    model: ModelSpec  # with the adapter to start from, if any
    recipe: Recipe
    seed: int = 0
    wording: Wording = field(default_factory=load_wording)
    precision: str = "auto"
    rows_at_once: int = 4
    gradient_checkpointing: bool = False


@dataclass(frozen=True)
class Trained:
    """What a fit leaves to be recorded."""

    learner: Literal["lora", "head"]
    shown: Sequence[Drawn]  # repeats included
    validation_losses: dict[int, float] = field(default_factory=dict)  # by step
    step: int = 0  # whose weights were kept


class Learner:
    """A loaded model that can be fitted, reset and fitted again."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.precision = setup, _precision(setup)
        self.student = _load(setup, DTYPES[self.precision])
        adapters = self.student.identity.adapters
        self.started_from = adapters[0] if setup.model.adapter else None
        if self.started_from and self.started_from.mismatch:
            raise StanceError(self.started_from.mismatch)
        self.inherited_posts = self.student.seen if self.started_from else NONE_SEEN
        named = self.student.model.named_parameters()
        self._learning = [name for name, each in named if each.requires_grad]
        self._initial = self.weights()

    def weights(self) -> Weights:
        """A copy of those that learn."""
        model = self.student.model
        return {name: model.get_parameter(name).detach().clone() for name in self._learning}

    def set_weights(self, weights: Weights) -> None:
        with torch.no_grad():
            for name, each in weights.items():
                self.student.model.get_parameter(name).copy_(each)

    def reset(self) -> None:
        self.set_weights(self._initial)

    def fit_head(self, rows: Sequence[Drawn]) -> Trained:
        self.reset()
        student = cast(EncoderStudent, self.student)
        fit_head(student, cast(list[EncoderExample], examples_of(student, rows)))
        return Trained("head", rows)

    def fit_lora(self, mix: Mix, checkpoints: Path, title: str = "Training") -> Trained:
        self.reset()
        setup, student = self.setup, self.student
        trainer = RecipeTrainer(
            student,
            setup.recipe,
            examples_of(student, mix.training),
            examples_of(student, mix.validation),
            folder=checkpoints,
            title=title,
            seed=setup.seed,
            precision=self.precision,
            rows_at_once=setup.rows_at_once,
        )
        with recomputing(student.model) if setup.gradient_checkpointing else nullcontext():
            trainer.resume_or_start()
        trainer.accelerator.wait_for_everyone()
        trainer.accelerator.unwrap_model(student.model, keep_fp32_wrapper=False).eval()
        state, losses = trainer.state, trainer.validation_losses
        steps = max(losses, default=state.global_step)
        shown = min(steps * setup.recipe.batch_size, len(trainer.train_dataset))
        return Trained("lora", mix.training[:shown], losses, state.best_global_step or steps)


def _precision(setup: Setup) -> str:
    spec = setup.model
    if spec.device == "cuda" and not torch.cuda.is_available():
        raise StanceError("torch finds no such GPU. Check --device.")
    on_cpu = (spec.device or launched().device.type) == "cpu"
    if setup.precision == "auto":
        return best_precision(read_config(spec).get("model_type", ""), on_cpu=on_cpu)
    if setup.precision == "fp16" and on_cpu:
        raise StanceError("fp16 needs a GPU. Pass --precision bf16 or fp32.")
    return setup.precision


def _load(setup: Setup, dtype: str) -> Student:
    spec = setup.model.with_defaults(dtype=dtype)
    given = setup.recipe, setup.wording, setup.seed
    if not is_encoder(spec):
        return GenerativeStudent(spec, *given)
    if setup.gradient_checkpointing:  # which works on transformers' own layers
        spec = spec.with_defaults(fast_path=False)
    if kind_of(spec).SCHEME == nli.SCHEME:
        return NliStudent(spec, *given)
    return ClassifierStudent(spec, *given)
