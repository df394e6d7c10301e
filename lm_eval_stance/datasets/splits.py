"""Which rows are scored, in which order, and which are demonstrations."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.datasets.catalog import find_dataset
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.store import data_folder, verified_paths

if TYPE_CHECKING:
    import datasets


@dataclass(frozen=True)
class Splits:
    test: tuple[Row, ...]
    fewshot: tuple[Row, ...]


def published_rows(dataset: Dataset) -> tuple[Row, ...]:
    return _read(dataset, data_folder())


@lru_cache(maxsize=16)
def _read(dataset: Dataset, folder: Path) -> tuple[Row, ...]:
    return tuple(dataset.read(verified_paths(dataset, folder)))


def load_splits(dataset: Dataset) -> Splits:
    rows = published_rows(dataset)
    source = find_dataset(dataset.training_set) if dataset.training_set else dataset
    by_id = {row.id: row for row in published_rows(source)}
    fewshot = tuple(by_id[row_id] for row_id in dataset.demonstration_ids)
    shown = {post_key(row.text) for row in fewshot}
    test = (row for row in rows if post_key(row.text) not in shown)
    # The files are sorted by target or label. A hash shuffles them alike in every Python version.
    shuffled = sorted(test, key=lambda row: hashlib.sha256(row.id.encode()).digest())
    return Splits(tuple(shuffled), fewshot)


def training_rows(training_set: str | None, test: Sequence[Row]) -> Sequence[Row]:
    """That dataset's rows, less any post in `test`. With none, `test` must be cross-validated."""
    if training_set is None:
        return test
    scored = {post_key(row.text) for row in test}
    rows = published_rows(find_dataset(training_set))
    return [row for row in rows if post_key(row.text) not in scored]


def to_dataset_dict(splits: Splits) -> "datasets.DatasetDict":
    import datasets  # takes a second, and most commands do without it

    def table(rows: tuple[Row, ...]) -> datasets.Dataset:
        columns = {field.name: [getattr(row, field.name) for row in rows] for field in fields(Row)}
        return datasets.Dataset.from_dict(columns)

    return datasets.DatasetDict(test=table(splits.test), fewshot=table(splits.fewshot))


def load_dataset(name: str) -> "datasets.DatasetDict":
    """A dataset's scored rows (`test`) and its five demonstrations (`fewshot`)."""
    return to_dataset_dict(load_splits(find_dataset(name)))


def data_hash(splits: Splits) -> str:
    """As results record it. A sweep and the report work it out again to recognise the data."""
    return rows_hash([*splits.fewshot, *splits.test])
