"""The rows and demonstrations that a task's file asks for: one of our datasets, or the user's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import datasets
from lm_eval.config.task import TaskConfig

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES, TWO_STANCES, answer_words
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.gold_file import SHOTS, demonstration_ids
from lm_eval_stance.datasets.splits import Splits, load_splits, splits_of
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.task import Task
from lm_eval_stance.tables.label_reader import LabelReader

Doc = dict[str, Any]
_MOST_SHOTS = 100


def task_and_docs(
    config: TaskConfig, name: str, settings: TaskSettings, *, shows_demonstrations: bool
) -> tuple[Task, list[Doc]]:
    """The task that a file describes, and its rows as lm-eval's documents.

    `name` is the dataset of ours that the file, or one that it includes, is for.
    """
    source = _Source(config, name, settings)
    split = source.known(config.test_split or config.validation_split or "test", "test_split")
    docs = source.docs(split, processed=True)
    rows = [_row(doc) for doc in docs]
    usual = () if source.is_users else load_splits(source.like()).fewshot
    shown = _demonstrations(config, source, split, rows, shows_demonstrations)
    if shown is None:
        shown = usual if shows_demonstrations else ()
    set_aside = {post_key(row.text) for row in shown}
    kept = [at for at, row in enumerate(rows) if post_key(row.text) not in set_aside]
    if not kept:
        raise StanceError(f"{config.task} has no rows to score, once its demonstrations are aside.")
    scored = tuple(rows[at] for at in kept)
    task = Task(source.dataset(split, scored), Splits(scored, usual), settings, shown)
    return task, [docs[at] for at in kept]


class _Source:
    def __init__(self, config: TaskConfig, name: str, settings: TaskSettings) -> None:
        self._config, self._settings, self.name = config, settings, name
        self.is_users = bool(config.dataset_path or config.custom_dataset)
        if config.dataset_kwargs and not self.is_users:
            raise StanceError(f"{config.task} has dataset_kwargs, and no dataset_path for them.")
        # Lazily, as a user's own rows need ours only for demonstrations.
        self.like: Callable[[], Dataset] = cache(partial(settings.dataset, name))
        self.splits = self._users_splits() if self.is_users else splits_of(self.like())

    def _users_splits(self) -> Mapping[str, Any]:
        config, options = self._config, self._config.dataset_kwargs or {}
        with explained(f"Cannot load the dataset of {config.task}"):
            if config.custom_dataset:
                found = config.custom_dataset(**(config.metadata or {}), **options)
            else:
                named = {"path": config.dataset_path, "name": config.dataset_name}
                found = datasets.load_dataset(**named | options)
        splits = dict(found) if isinstance(found, Mapping) else {"test": found}
        # A lone file is loaded as "train", and the "test" is then just our own file's.
        is_lone = list(splits) == ["train"] and "data_files" in options
        return {"test": splits["train"]} if is_lone and config.test_split == "test" else splits

    def known(self, split: str, key: str) -> str:
        if split not in self.splits:
            raise StanceError(
                f"{self._config.task} has no split {split!r} for {key}. It has "
                f"{', '.join(self.splits)}."
            )
        return split

    def docs(self, split: str, *, processed: bool) -> list[Doc]:
        """A split's rows, with an id, a stance for a label, and their other columns."""
        found: Any = self.splits[split]
        process = self._config.process_docs if processed else None
        if not self.is_users:
            found = [row.doc for row in found()]
            if not process:
                return list(found)
        if process:
            with explained(f"The process_docs of {self._config.task} failed"):
                is_table = isinstance(found, datasets.Dataset)
                found = process(found if is_table else datasets.Dataset.from_list(list(found)))
        return self._checked(found, split)

    def _checked(self, found: Any, split: str) -> list[Doc]:
        docs, where = list(map(dict, found)), f"The {split} split of {self._config.task}"
        names = getattr((getattr(found, "features", None) or {}).get("label"), "names", None)
        labels, ids = LabelReader(self._settings.table.label_map), [d.get("id") for d in docs]
        if None in ids or len(set(map(str, ids))) < len(ids):
            ids = [f"{split}:{number}" for number in range(len(docs))]
        checked = []
        for number, (doc, row_id) in enumerate(zip(docs, ids, strict=True), 1):
            for column in ("text", "target", "label"):
                if not str("" if doc.get(column) is None else doc[column]).strip():
                    raise StanceError(
                        f"{where} has no {column} in row {number:,}. Each row needs text, target "
                        "and label, which process_docs can fill or filter on."
                    )
            label = doc["label"]
            if stance := labels.read(
                names[label] if names and label in range(len(names)) else label
            ):
                texts = {name: str(doc.get(name) or "") for name in ("text", "target", "context")}
                checked.append(doc | texts | {"id": str(row_id), "label": stance})
        labels.check(where, f"Map each to {', '.join(STANCES)} or skip with stance_label_map.")
        for doc in checked if self.is_users else ():
            doc.pop("language", None)  # by which only our datasets are scored
        return checked

    def dataset(self, split: str, rows: Sequence[Row]) -> Dataset:
        """The dataset of these rows, under our dataset's name only if they are that dataset's."""
        if not self.is_users and split == "test":
            ours = self.like()
            is_same = tuple(rows) == load_splits(ours).test
            return ours if is_same else replace(ours, name=f"{ours.name} (changed)")
        table, path = self._settings.table, self._config.dataset_path or ""
        words, field = answer_words(table.words)
        if not table.words and self.name != CUSTOM:
            words, field = self.like().words, self.like().target_field
        name = path if "/" in path and not Path(path).exists() else CUSTOM
        name = name if self.is_users else f"{self.name} ({split})"
        made = Dataset.of_rows(name, rows, words, table.target_field or field)
        has_neutral = any(row.label == "neutral" for row in rows)
        languages = made.languages if self.is_users else self.like().languages
        return replace(made, stances=STANCES if has_neutral else TWO_STANCES, languages=languages)


def _demonstrations(
    config: TaskConfig, source: _Source, scored: str, rows: Sequence[Row], are_shown: bool
) -> tuple[Row, ...] | None:
    """The demonstrations to show, or None for the usual ones."""
    count = config.num_fewshot
    if count is not None and not (isinstance(count, int) and 0 <= count <= _MOST_SHOTS):
        raise StanceError(f"The num_fewshot of {config.task} must be from 0 to {_MOST_SHOTS}.")
    if count and not are_shown:
        raise StanceError(
            f"{config.task} shows no demonstrations, so it cannot take num_fewshot. Give it 0, or "
            "run the fsp task."
        )
    keys = ["fewshot_split", "training_split", *(["validation_split"] if config.test_split else [])]
    named = [
        source.known(split, key)
        for key in keys
        if (split := getattr(config, key)) and (split != "fewshot" or source.is_users)
        if split != "fewshot" or split in source.splits  # which an included file may have set
    ]
    if not are_shown or not (named or source.is_users or count is not None):
        return None
    count, stances = SHOTS if count is None else count, {row.label for row in rows}
    spare = next((s for s in (*named, "train") if s in source.splits), scored)
    first: list[Row] = []
    if not named and (not source.is_users or (spare == scored and source.name != CUSTOM)):
        first = list(load_splits(source.like()).fewshot)
        first = [row for row in first if row.label != "neutral" or "neutral" in stances][:count]
    if len(first) == count or (first and source.is_users and config.num_fewshot is None):
        return tuple(first)
    others = rows if spare == scored else map(_row, source.docs(spare, processed=source.is_users))
    taken = {post_key(row.text) for row in first}
    by_id = {row.id: row for row in others if post_key(row.text) not in taken}
    chosen = [
        *first,
        *map(by_id.__getitem__, demonstration_ids([*by_id.values()], count - len(first))),
    ]
    if len(chosen) < count and config.num_fewshot:
        raise StanceError(f"{config.task} has only {len(chosen)} rows for {count} demonstrations.")
    return tuple(chosen)


def _row(doc: Doc) -> Row:
    return Row(
        doc["id"], doc["text"], doc["target"], doc["context"], doc["label"], doc.get("language", "")
    )
