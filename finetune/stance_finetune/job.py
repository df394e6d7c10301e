"""One training run, from a model's name to a finished adapter folder."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.adapters.loaded import stored_adapter
from lm_eval_stance.backends.adapters.training_record import Check
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.records import FIRST_READING
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.predictors.kinds import is_encoder
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.wording import wording_hash
from stance_finetune import check, few_rows
from stance_finetune.learner import Learner, Setup, Trained
from stance_finetune.mix import Drawn, Mix, Pool, all_rows, draw_mix, kept_clean, training_pool
from stance_finetune.saving import record_of, save
from stance_finetune.students.student import predict
from stance_finetune.trainer import LossNotFinite
from stance_finetune.workspace import Workspace

_LANGUAGE_ROWS = 100


@dataclass(frozen=True)
class TrainingJob:
    """One training run: the model and recipe, and the data that it draws from."""

    setup: Setup
    train: tuple[Dataset, ...]
    hold_out: Dataset | None = None

    def pool(self) -> Pool:
        return training_pool([each for each in self.train if each != self.hold_out], self.hold_out)

    def settings(self, pool: Pool) -> dict[str, Any]:
        """All that decides which adapter comes out, under the training record's names."""
        setup, model = self.setup, self.setup.model
        return {
            "base_model": model.name,
            "model_args": without_secrets(model.args),
            "started_from": model.adapter and stored_adapter(model.adapter).weights_hash,
            "recipe": setup.recipe.model_dump(exclude_defaults=True),
            "seed": setup.seed,
            "apply_chat_template": model.apply_chat_template,
            "wording_hash": wording_hash(setup.wording),
            "hypotheses_hash": setup.wording.hypotheses_hash if is_encoder(model) else None,
            "data_hashes": {dataset.name: rows_hash(rows) for dataset, rows in pool.items()},
            "held_out": [dataset.name for dataset in kept_clean(list(pool), self.hold_out)],
        }


def finetune(job: TrainingJob, output: Path, *, overwrite: bool = False) -> Any:
    """Trains and writes an adapter, and returns the model that carries it."""
    state, setup = launched(), job.setup
    processes, is_main = state.num_processes, state.is_main_process
    if setup.recipe.batch_size % processes:
        raise StanceError(
            f"A batch of {setup.recipe.batch_size} rows cannot be shared by {processes} processes. "
            f"Set batch_size in a recipe to a multiple of {processes}."
        )
    pool = job.pool()
    rows, settings, mix = all_rows(pool), job.settings(pool), None
    if len(rows) > setup.recipe.cross_validate_up_to:
        mix = draw_mix(pool, setup.recipe, setup.seed)
    else:
        few_rows.check_enough(rows)
    # These need not match in a finished adapter, but must in a run that is resumed.
    circumstances = {
        "number of processes": processes,
        "--rows-at-once": setup.rows_at_once,
        "--precision": setup.precision,
        "version of the model's files": setup.model.fingerprint,
        "--words or --target-field": [[*each.words.stances, each.target_field] for each in pool],
    }
    workspace = Workspace(output, settings | circumstances, overwrite=overwrite)
    with workspace.claimed() if is_main else nullcontext():
        state.wait_for_everyone()
        if not workspace.one_pass:
            as_begun = {"one_pass": False, "reading": FIRST_READING}
            setup = replace(setup, model=replace(setup.model, unless_given=as_begun))
        learner = Learner(setup)
        _check_language(learner, pool)
        try:
            if mix:
                trained, found = _with_validation(learner, mix, workspace.checkpoints)
            else:
                trained, found = _with_cross_validation(learner, rows, workspace.checkpoints)
        except LossNotFinite:
            workspace.drop_checkpoints()
            raise
        state.wait_for_everyone()  # before the checkpoints go
        if is_main:
            record = record_of(settings, learner, trained, mix.validation if mix else [], found)
            save(learner.student.model, record, workspace.staged)
            workspace.publish()
            _say(summary(output, found))
    state.wait_for_everyone()
    return learner.student.model


def summary(adapter: Path, found: Check | None) -> str:
    """Where an adapter was written, and what its training gained."""
    warning = check.warning(found)
    lines = [check.describe(found) if found else None, warning and f"warning: {warning}"]
    return "\n".join([f"Wrote the adapter to {adapter}", *filter(None, lines)])


def _with_validation(learner: Learner, mix: Mix, checkpoints: Path) -> tuple[Trained, Check | None]:
    _say(
        f"Training in {learner.precision} on {_counted(mix.training)}, "
        f"and validating on {len(mix.validation):,}."
    )
    before = _untrained_stances(learner, mix.validation)
    trained = learner.fit_lora(mix, checkpoints)
    after = [each.stance for each in predict(learner.student, mix.validation)]
    return trained, _check(learner, mix.validation, before, after, folds=None)


def _with_cross_validation(
    learner: Learner, rows: Sequence[Drawn], checkpoints: Path
) -> tuple[Trained, Check | None]:
    head = few_rows.takes_head(learner, len(rows))
    _say(
        f"Training {'the head alone' if head else 'LoRA'} in {learner.precision} on "
        f"{_counted(rows)}: {few_rows.FOLDS} times to measure it, and then on them all."
    )
    before = _untrained_stances(learner, rows)
    after = few_rows.cross_validate(learner, rows, checkpoints, head=head)
    trained = few_rows.fit(learner, rows, checkpoints, "All rows", head=head)
    return trained, _check(learner, rows, before, after, folds=few_rows.FOLDS)


def _untrained_stances(learner: Learner, rows: Sequence[Drawn]) -> list[Stance | None] | None:
    if not learner.student.answers_untrained:
        return None
    return [each.stance for each in predict(learner.student, rows)]


def _check(
    learner: Learner,
    rows: Sequence[Drawn],
    before: Sequence[Stance | None] | None,
    after: Sequence[Stance | None],
    *,
    folds: int | None,
) -> Check | None:
    """Compares before and after, on the rows that any earlier adapter had not seen."""
    new = [at for at, (_, row) in enumerate(rows) if row.text not in learner.inherited_posts]
    if not new:
        return None
    first = before and [before[at] for at in new]
    return check.compare([rows[at][1] for at in new], first, [after[at] for at in new], folds=folds)


def _check_language(learner: Learner, pool: Pool) -> None:
    """An adapter would be of no use, since such posts get no label from its model."""
    cannot_read = learner.student.predictor(Method(learner.student.scheme)).cannot_read
    for dataset, rows in pool.items():
        sample = rows[:: len(rows) // _LANGUAGE_ROWS + 1]
        reasons = Counter(cannot_read(row.post) for row in sample)
        if reasons and (reason := reasons.most_common(1)[0][0]):
            raise StanceError(
                f"{learner.setup.model.name} cannot read most posts of {dataset.name} ({reason}). "
                "Give a multilingual --model."
            )


def _counted(rows: Sequence[Drawn]) -> str:
    counts = Counter(dataset.name for dataset, _ in rows)
    shares = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    soft = sum(row.probabilities is not None for _, row in rows)
    taught = f"; {soft:,} with a model's probabilities" if soft else ""
    return f"{len(rows):,} rows ({shares}{taught})"


def _say(message: str) -> None:
    if launched().is_main_process:
        print(message, file=sys.stderr)
