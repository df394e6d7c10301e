"""One training run, from a model's name to a finished adapter folder."""

import json
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from lm_eval_stance.backends import adapters
from lm_eval_stance.backends.checkpoint import check_is_generative, read_config
from lm_eval_stance.backends.loading import chat_of, load_lm
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.training_record import RECORD_FILE, RECORD_VERSION, TrainingRecord
from lm_eval_stance.backends.weights import sample_weights
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.seen import NONE_SEEN, post_hashes
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.predictors.kinds import kind_of
from lm_eval_stance.prompts.wording import Wording, load_wording, wording_hash
from stance_finetune.card import model_card
from stance_finetune.examples import SCHEME, encode
from stance_finetune.lora import add_adapter
from stance_finetune.mix import Mix, Pool, draw_mix, kept_clean, training_pool
from stance_finetune.precision import DTYPES, best_precision
from stance_finetune.recipe import Recipe
from stance_finetune.recomputing import recomputing
from stance_finetune.trainer import AnswerTrainer, LossNotFinite
from stance_finetune.workspace import Workspace


@dataclass(frozen=True)
class Job:
    model: ModelSpec
    recipe: Recipe
    train: tuple[Dataset, ...]
    hold_out: Dataset | None = None
    seed: int = 0
    wording: Wording = field(default_factory=load_wording)
    precision: str = "auto"
    rows_at_once: int = 4
    gradient_checkpointing: bool = False

    def pool(self) -> Pool:
        return training_pool([each for each in self.train if each != self.hold_out], self.hold_out)

    def settings(self, pool: Pool) -> dict[str, Any]:
        """All that decides which adapter comes out, under the training record's names."""
        return {
            "base_model": self.model.name,
            "model_args": without_secrets(self.model.args),
            "recipe": self.recipe.model_dump(),
            "seed": self.seed,
            "apply_chat_template": self.model.apply_chat_template,
            "wording_hash": wording_hash(self.wording),
            "data_hashes": {dataset.name: rows_hash(rows) for dataset, rows in pool.items()},
            "held_out": [dataset.name for dataset in kept_clean(list(pool), self.hold_out)],
        }


def finetune(job: Job, output: Path, *, overwrite: bool = False) -> Any:
    """Trains and writes an adapter, and returns the model that carries it."""
    state = launched()
    processes, is_main = state.num_processes, state.is_main_process
    if job.recipe.batch_size % processes:
        raise StanceError(
            f"A batch of {job.recipe.batch_size} rows cannot be shared by {processes} processes. "
            f"Set batch_size in a recipe to a multiple of {processes}."
        )
    pool = job.pool()
    mix, settings = draw_mix(pool, job.recipe, job.seed), job.settings(pool)
    # These need not match in a finished adapter, but must in a run that is resumed.
    circumstances = {
        "number of processes": processes,
        "--rows-at-once": job.rows_at_once,
        "--precision": job.precision,
        "version of the model's files": job.model.fingerprint,
        "--words or --target-field": [[*each.words.stances, each.target_field] for each in pool],
    }
    workspace = Workspace(output, settings | circumstances, overwrite=overwrite)
    with workspace.claimed() if is_main else nullcontext():
        state.wait_for_everyone()
        model, precision = _load(job)
        about_base = adapters.describe_base(model.backend, model.chat)
        set_seed(job.seed)
        tuned = add_adapter(model.backend.model, job.recipe)
        if is_main:
            print(_describe(mix, precision), file=sys.stderr)
        trainer = AnswerTrainer(
            tuned,
            job.recipe,
            encode(mix.training, model, job.wording),
            encode(mix.validation, model, job.wording),
            folder=workspace.checkpoints,
            seed=job.seed,
            precision=precision,
            rows_at_once=job.rows_at_once,
            processes=processes,
        )
        try:
            with recomputing(tuned) if job.gradient_checkpointing else nullcontext():
                trainer.resume_or_start()
        except LossNotFinite:
            workspace.drop_checkpoints()
            raise
        trainer.accelerator.wait_for_everyone()  # before the checkpoints go
        tuned = trainer.accelerator.unwrap_model(tuned, keep_fp32_wrapper=False).eval()
        if is_main:
            facts = settings | about_base | {"precision": precision}
            _save(tuned, _record(facts, mix, trainer), workspace.staged)
            workspace.publish()
            print(f"Wrote the adapter to {output}", file=sys.stderr)
    trainer.accelerator.wait_for_everyone()
    return tuned


def _load(job: Job) -> tuple[HarnessModel, str]:
    if {"peft", "delta"} & job.model.args.keys():
        raise StanceError("Training starts from a base model. Drop peft and delta.")
    spec, precision = job.model, job.precision
    if kind_of(spec).SCHEME:
        raise StanceError(f"stance finetune trains generative models, and {spec.name} is not one.")
    check_is_generative(spec.name, read_config(spec))
    if spec.device == "cuda" and not torch.cuda.is_available():
        raise StanceError("torch finds no such GPU. Check --device.")
    on_cpu = (spec.device or launched().device.type) == "cpu"
    if precision == "auto":
        precision = best_precision(read_config(spec).get("model_type", ""), on_cpu=on_cpu)
    if precision == "fp16" and on_cpu:
        raise StanceError("fp16 needs a GPU. Pass --precision bf16 or fp32.")
    lm = load_lm(spec.with_defaults(dtype=DTYPES[precision]))
    model = HarnessModel(lm, chat_of(spec, lm), spec)
    if model.thinking.expected:
        raise StanceError(
            "This model thinks before it answers, and there is no thinking to train it on. Pass "
            "--model-args enable_thinking=False, here and when you evaluate."
        )
    return model, precision


def _describe(mix: Mix, precision: str) -> str:
    counts = Counter(dataset.name for dataset, _ in mix.training)
    shares = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return (
        f"Training in {precision} on {len(mix.training):,} rows ({shares}), "
        f"and validating on {len(mix.validation):,}."
    )


def _record(facts: Mapping[str, Any], mix: Mix, trainer: AnswerTrainer) -> TrainingRecord:
    losses = trainer.validation_losses
    shown = min(max(losses) * facts["recipe"]["batch_size"], len(trainer.train_dataset))
    seen: dict[str, Counter[str]] = {name: Counter() for name in facts["data_hashes"]}
    for dataset, row in mix.training[:shown]:
        seen[dataset.name][row.label] += 1
    tensors, inherited = adapters.adapter_tensors(trainer.model, "default"), NONE_SEEN
    for dataset in {dataset for dataset, _ in (*mix.training, *mix.validation)}:
        inherited |= dataset.labeller_saw
    return TrainingRecord(
        **facts,
        format_version=RECORD_VERSION,
        scheme=SCHEME,
        versions={name: version(name) for name in ("lm_eval_stance", "peft", "transformers")},
        inherited_posts=inherited,
        rows_seen={name: dict(counts) for name, counts in seen.items()},
        validation_losses=losses,
        best_step=trainer.state.best_global_step,
        adapter_weights=sample_weights(tensors),
        trained_tensors=adapters.count_trained(tensors),
        trained_posts=sorted(post_hashes(row.text for _, row in mix.training[:shown])),
        validation_posts=sorted(post_hashes(row.text for _, row in mix.validation)),
    )


def _save(tuned: Any, record: TrainingRecord, folder: Path) -> None:
    adapters.attach_record(tuned.peft_config["default"], record)
    tuned.save_pretrained(folder, save_embedding_layers=False)
    (folder / RECORD_FILE).write_text(json.dumps(record.model_dump(), indent=1), encoding="utf-8")
    (folder / "README.md").write_text(model_card(record), encoding="utf-8")
