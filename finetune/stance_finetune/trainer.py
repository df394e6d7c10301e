"""The transformers Trainer, set up for a recipe: its batches, checkpoints and early stopping."""

import ctypes
import json
import platform
import time
import warnings
from collections.abc import Sequence, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import (
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from lm_eval_stance.backends.processes import launched
from lm_eval_stance.core.errors import StanceError
from stance_finetune.recipe import Recipe
from stance_finetune.students.student import Student

_CHECKPOINT_SECONDS = 120


class RecipeTrainer(Trainer):  # type: ignore[misc]
    """One pass over `training`, which already holds every epoch in order.

    With no `validation` it runs to the end, and keeps the last step.
    """

    def __init__(
        self,
        student: Student,
        recipe: Recipe,
        training: Sequence[Sized],
        validation: Sequence[Sized],
        *,
        folder: Path,
        title: str,
        seed: int,
        precision: str,
        rows_at_once: int,
    ) -> None:
        model, processes = student.model, launched().num_processes
        share = recipe.batch_size // processes
        at_once = max(size for size in range(1, rows_at_once + 1) if share % size == 0)
        if processes > 1:
            # accelerate would fill a last, uneven round with rows that were already shown.
            training = training[: len(training) - len(training) % (at_once * processes) or None]
        arguments = TrainingArguments(
            output_dir=str(folder),
            seed=seed,
            use_cpu=model.device.type == "cpu",
            bf16=precision == "bf16",
            fp16=precision == "fp16",
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            per_device_train_batch_size=at_once,
            per_device_eval_batch_size=at_once,
            gradient_accumulation_steps=share // at_once,
            learning_rate=recipe.learning_rate,
            lr_scheduler_type=recipe.schedule,
            warmup_steps=recipe.warmup_steps,
            weight_decay=recipe.weight_decay,
            eval_strategy="steps" if validation else "no",
            eval_steps=recipe.evaluate_every,
            save_steps=recipe.evaluate_every,
            save_total_limit=2,
            load_best_model_at_end=bool(validation),
            metric_for_best_model="loss" if validation else None,
            logging_steps=10,
            label_names=["labels"],
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            ddp_find_unused_parameters=False,
            disable_tqdm=True,
        )
        # One process would otherwise spread over every GPU, and multiply the batch size.
        arguments._n_gpu = min(arguments.n_gpu, 1)
        self._student, self._recipe = student, recipe
        super().__init__(
            model,
            arguments,
            data_collator=student.collate,
            train_dataset=_short_rows_first(training, recipe.batch_size),
            eval_dataset=sorted(validation, key=len) or None,
            callbacks=[_Schedule(recipe), _Progress(title), _ReturnMemory()],
        )
        self.remove_callback(PrinterCallback)
        self.loss_is_scaled_for_ga = False

    def compute_loss(
        self,
        model: PreTrainedModel,
        inputs: dict[str, torch.Tensor],
        return_outputs: bool = False,
        **_: object,
    ) -> Any:
        if model.training and not self._recipe.base_dropout:
            for name, layer in self.model.named_modules():
                layer.training = "lora_dropout" in name
        loss = self._student.loss(model, inputs)
        if not torch.isfinite(loss):
            raise LossNotFinite(
                f"The loss is {loss.item()} at step {self.state.global_step + 1}, so no adapter "
                "was written. Lower learning_rate in the recipe, or pass --precision fp32."
            )
        return (loss, {}) if return_outputs else loss

    def resume_or_start(self) -> None:
        with warnings.catch_warnings():
            # Offline, peft says at each checkpoint that it assumes the vocabulary is unchanged.
            warnings.filterwarnings("ignore", "Could not find a config file")
            self.train(resume_from_checkpoint=_last_whole_checkpoint(Path(self.args.output_dir)))

    @property
    def validation_losses(self) -> dict[int, float]:
        """The validation loss at each step where it was measured."""
        logs = self.state.log_history
        return {log["step"]: log["eval_loss"] for log in logs if "eval_loss" in log}


class LossNotFinite(StanceError):
    """Resuming would only meet it again."""


def _short_rows_first(examples: Sequence[Sized], batch_size: int) -> list[Sized]:
    """Sorted within each step, which leaves its gradient as it was and spares most padding."""
    steps = (examples[start : start + batch_size] for start in range(0, len(examples), batch_size))
    return [each for step in steps for each in sorted(step, key=len)]


def _last_whole_checkpoint(folder: Path) -> str | None:
    """The Trainer writes its state last, so a checkpoint that a kill cut short has none."""
    steps = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            steps[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return steps[max(steps)] if steps else None


class _Schedule(TrainerCallback):  # type: ignore[misc]
    """When to save and stop. It counts from the Trainer's state, so it survives a resume."""

    def __init__(self, recipe: Recipe) -> None:
        self._patience_steps = recipe.patience * recipe.evaluate_every
        self._saved_at = time.monotonic()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        due = torch.tensor(int(time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS))
        if args.world_size > 1:  # every process must come to the same decision
            due = due.to(args.device)
            torch.distributed.broadcast(due, 0)
        last = state.global_step >= state.max_steps
        control.should_evaluate |= last and args.eval_strategy != "no"
        control.should_save |= last or bool(due)
        if self._out_of_patience(state.global_step - 1, state):  # resumed after it had stopped
            control.should_training_stop, control.should_evaluate = True, False

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._saved_at = time.monotonic()
        control.should_training_stop |= self._out_of_patience(state.global_step, state)

    def _out_of_patience(self, step: int, state: TrainerState) -> bool:
        return bool(step - (state.best_global_step or step) >= self._patience_steps)


class _ReturnMemory(TrainerCallback):  # type: ignore[misc]
    """Batches of ever new shapes leave holes in glibc's heap, and it keeps gigabytes of them."""

    def on_log(self, *_args: object, **_kwargs: object) -> None:
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)


class _Progress(TrainerCallback):  # type: ignore[misc]
    def __init__(self, title: str) -> None:
        self._title = title

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._losses: dict[str, str] = {}
        self._bar = tqdm(
            desc=self._title,
            total=state.max_steps,
            initial=state.global_step,
            unit="step",
            smoothing=0,  # the mean so far, so that time left allows for validation
            disable=not state.is_world_process_zero,
        )

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._bar.update()

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, float],
        **_: object,
    ) -> None:
        names = {"loss": "loss", "eval_loss": "validation"}
        self._losses |= {shown: f"{logs[key]:.3f}" for key, shown in names.items() if key in logs}
        self._bar.set_postfix(self._losses)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._bar.close()
