"""Writes an adapter's folder: its weights, its training record and its model card."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.adapters import loaded as adapters
from lm_eval_stance.backends.adapters.training_record import (
    RECORD_FILE,
    RECORD_VERSION,
    Check,
    TrainingRecord,
)
from lm_eval_stance.backends.adapters.weights import sample_weights
from lm_eval_stance.core.seen import post_hashes
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.evaluation.model_card import add_scores, card_score
from stance_finetune.card import model_card
from stance_finetune.learner import Learner, Trained
from stance_finetune.mix import Drawn


def record_of(
    settings: Mapping[str, Any],
    learner: Learner,
    trained: Trained,
    validation: Sequence[Drawn],
    check: Check | None,
) -> TrainingRecord:
    student, start = learner.student, learner.started_from
    seen: dict[str, Counter[str]] = {name: Counter() for name in settings["data_hashes"]}
    for dataset, row in trained.shown:
        seen[dataset.name][row.label] += 1
    datasets = {dataset for dataset, _ in (*trained.shown, *validation)}
    inherited = learner.inherited_posts
    for dataset in datasets:
        inherited |= dataset.labeller_saw
    # A dataset of ours may name its targets in a way that would not suit a user's.
    own = {(str(each.words), each.target_field) for each in datasets if each.name not in DATASETS}
    words, target_field = own.pop() if len(own) == 1 else (None, None)
    tensors = adapters.adapter_tensors(student.model, "default")
    return TrainingRecord(
        **settings,
        format_version=RECORD_VERSION,
        versions={name: version(name) for name in ("lm_eval_stance", "peft", "transformers")},
        base_revision=student.identity.revision,
        base_weights=adapters.sample_base(student.model),
        chat_template_hash=student.chat_template_hash,
        label_map=learner.setup.model.label_map,
        precision=learner.precision,
        one_pass=student.identity.one_pass,
        reading=student.identity.reading,
        scheme=student.scheme,
        words=words,
        target_field=target_field,
        learner=trained.learner,
        inherited_posts=inherited,
        inherited_data=(start and start.trained_on) or [],
        rows_seen={name: dict(counts) for name, counts in seen.items()},
        validation_losses=trained.validation_losses,
        best_step=trained.step,
        check=check,
        adapter_weights=sample_weights(tensors),
        trained_tensors=adapters.count_trained(tensors),
        trained_posts=sorted(post_hashes(row.text for _, row in trained.shown)),
        validation_posts=sorted(post_hashes(row.text for _, row in validation)),
    )


def save(model: Any, record: TrainingRecord, folder: Path) -> None:
    adapters.attach_record(model.peft_config["default"], record)
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / RECORD_FILE).write_text(json.dumps(record.model_dump(), indent=1), encoding="utf-8")
    (folder / "README.md").write_text(model_card(record), encoding="utf-8")
    if check := record.check:
        note = f"{check.rows:,} rows, {'cross-validated' if check.folds else 'set aside'}"
        data = "+".join(name if name in DATASETS else "own-file" for name in record.data_hashes)
        score = card_score(data, "validation", record.scheme, check.after, note)
        add_scores(folder, [score], f"{Path(record.base_model).name}-stance")
