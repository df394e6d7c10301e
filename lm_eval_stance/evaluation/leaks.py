"""Refuses to score an adapter on posts that it trained on, or in a setting it was not made for."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lm_eval_stance.backends.adapters import Adapter, mismatch, running_adapters
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.training_record import TrainingRecord
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.settings import ALLOW_LEAK, ALLOW_MISMATCH, is_set

logger = logging.getLogger("lm_eval.stance")

_UNKNOWN = "its training data is unknown, so it may have seen these rows"


def check_adapters(
    task_name: str, rows: Sequence[Row], model: HarnessModel, metadata: Mapping[str, Any]
) -> list[dict[str, object]]:
    """What the results record of each adapter. `rows` are all the task's, whatever the limit."""
    may_leak, may_mismatch = is_set(metadata, ALLOW_LEAK), is_set(metadata, ALLOW_MISMATCH)
    adapters = running_adapters(model.backend)
    recorded: list[dict[str, object]] = []
    for adapter in adapters:
        leaked = _leaked(rows, adapter.record) if adapter.record else None
        if leaked and not may_leak:
            raise StanceError(
                f"{task_name} cannot score the adapter {adapter.name}, which trained on the posts "
                f"of {leaked:,} of its {len(rows):,} rows. {_clean_tasks(adapters)} "
                f"{_override(ALLOW_LEAK)}"
            )
        problem = mismatch(adapter, model)
        if problem and not may_mismatch:
            raise StanceError(f"{problem} {_override(ALLOW_MISMATCH)}")
        if model.backend.rank == 0 and (leaked or problem or not adapter.training_data_known):
            caveat = f"it trained on {leaked:,} of the rows" if leaked else problem or _UNKNOWN
            logger.warning("%s with the adapter %s: %s", task_name, adapter.name, caveat)
        recorded.append(
            {
                "name": adapter.name,
                "weights_hash": adapter.weights_hash,
                "training_data": "known" if adapter.training_data_known else "unknown",
                "trained_on": list(adapter.record.data_hashes) if adapter.record else None,
                "leaked_rows": leaked,
                "mismatch": problem,
            }
        )
    return recorded


def _leaked(rows: Iterable[Row], record: TrainingRecord) -> int:
    seen = record.seen
    return sum(row.text in seen for row in rows)


def _clean_tasks(adapters: Sequence[Adapter]) -> str:
    records = [adapter.record for adapter in adapters if adapter.record]

    def is_clean(name: str, record: TrainingRecord) -> bool:
        if name in record.held_out or name in record.data_hashes:
            return name in record.held_out
        # Data that is not here cannot be vouched for, and is not worth a download.
        present = store.status(DATASETS[name], store.data_folder()) == "present"
        return present and not _leaked(load_splits(DATASETS[name]).test, record)

    clean = [name for name in DATASETS if all(is_clean(name, record) for record in records)]
    if not clean:
        return "No dataset on this machine is clean; `stance data list` shows the others."
    return f"Clean tasks: {', '.join(f'stance_{name}_*' for name in clean)}."


def _override(key: str) -> str:
    return f"""To run it anyway, marked in the results, add --metadata '{{"{key}": true}}'."""
