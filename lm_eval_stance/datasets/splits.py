"""Which rows are scored, in which order, and which are demonstrations."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.datasets.catalog import find_dataset
from lm_eval_stance.datasets.dataset import Dataset, Reader
from lm_eval_stance.datasets.quick import choose_part
from lm_eval_stance.datasets.store import data_folder, verified_paths

if TYPE_CHECKING:
    import datasets


@dataclass(frozen=True)
class Splits:
    """The rows that a task scores, and its demonstrations."""

    test: tuple[Row, ...]
    fewshot: tuple[Row, ...]


def published_rows(dataset: Dataset) -> tuple[Row, ...]:
    """All rows of the split that is scored, as published.

    For a part of a dataset, the whole of that.
    """
    whole = dataset.part_of or dataset
    return _read(whole, whole.read, data_folder())


@lru_cache(maxsize=32)
def _read(dataset: Dataset, reader: Reader, folder: Path) -> tuple[Row, ...]:
    return tuple(reader(verified_paths(dataset, folder)))


def load_splits(dataset: Dataset) -> Splits:
    """A dataset's scored rows in their fixed, shuffled order, and its demonstrations."""
    return _splits(dataset, data_folder())


@lru_cache(maxsize=32)
def _splits(dataset: Dataset, _folder: Path) -> Splits:
    if dataset.part_of:
        whole = load_splits(dataset.part_of)
        return Splits(choose_part(whole.test, dataset.rows), whole.fewshot)
    rows = published_rows(dataset)
    by_id = {row.id: row for row in _published_training_rows(dataset) or rows}
    fewshot = tuple(by_id[row_id] for row_id in dataset.demonstration_ids)
    shown = {post_key(row.text) for row in fewshot}
    return Splits(_shuffled(row for row in rows if post_key(row.text) not in shown), fewshot)


def training_split(dataset: Dataset) -> tuple[Row, ...]:
    """A dataset's training rows, if it has any."""
    return _offered(_published_training_rows(dataset), published_rows(dataset))


def validation_split(dataset: Dataset) -> tuple[Row, ...]:
    whole = dataset.part_of or dataset
    rows = _read(whole, whole.read_validation, data_folder()) if whole.read_validation else ()
    return _offered(rows, published_rows(dataset))


def baseline_rows(dataset: Dataset, test: Sequence[Row]) -> Sequence[Row]:
    """What a baseline learns from. Without a training split it must be cross-validated."""
    if dataset.has_training_split:
        return training_split(dataset)
    return load_splits(dataset.part_of).test if dataset.part_of else test


def _published_training_rows(dataset: Dataset) -> tuple[Row, ...]:
    whole = dataset.part_of or dataset
    if whole.training_set:
        return published_rows(find_dataset(whole.training_set))
    return _read(whole, whole.read_train, data_folder()) if whole.read_train else ()


@lru_cache(maxsize=32)
def _offered(rows: tuple[Row, ...], test: tuple[Row, ...]) -> tuple[Row, ...]:
    """The rows that may be learnt from: not the empty ones, nor any post that is scored."""

    def letters(row: Row) -> str:  # some copies differ only in their quotation marks
        return re.sub(r"\W+", "", post_key(row.text))

    scored = set(map(letters, test)) if rows else set()
    return tuple(row for row in rows if row.text.strip() and letters(row) not in scored)


def _shuffled(rows: Iterable[Row]) -> tuple[Row, ...]:
    # The files are sorted by target or label. A hash shuffles them alike in every Python version.
    return tuple(sorted(rows, key=lambda row: hashlib.sha256(row.id.encode()).digest()))


def splits_of(dataset: Dataset) -> dict[str, Callable[[], Sequence[Row]]]:
    """What reads each split that the dataset has, by its usual name."""
    readers: dict[str, Callable[[], Sequence[Row]]] = {
        "test": lambda: load_splits(dataset).test,
        "fewshot": lambda: load_splits(dataset).fewshot,
    }
    if dataset.has_training_split:
        readers["train"] = lambda: _shuffled(training_split(dataset))
    if dataset.read_validation:
        readers["validation"] = lambda: _shuffled(validation_split(dataset))
    return readers


def load_dataset(name: str) -> "datasets.DatasetDict":
    """A dataset's scored rows (`test`) and its five demonstrations (`fewshot`).

    Where it has them, also `train` and `validation`, which hold no post of `test`.
    """
    import datasets  # takes a second, and most commands do without it

    docs = {key: [row.doc for row in read()] for key, read in splits_of(find_dataset(name)).items()}
    return datasets.DatasetDict(
        {key: datasets.Dataset.from_list(docs[key]) for key in docs if docs[key]}
    )


def data_hash(splits: Splits) -> str:
    """The hash of a dataset's demonstrations and rows, as results record it.

    A sweep and the report work it out again to recognise the data.
    """
    return rows_hash([*splits.fewshot, *splits.test])
