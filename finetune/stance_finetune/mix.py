"""Which rows a run trains on, in which order, and which it validates on."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.datasets.catalog import BENCHMARK, find_dataset
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import load_splits, published_rows, training_split
from stance_finetune.recipe import Recipe

NEVER_TRAINED_ON = "semevaltest"
_MOST_VALIDATED = 0.1  # of any group of rows, so that a rare stance is left to train on

Pool = dict[Dataset, list[Row]]
Drawn = tuple[Dataset, Row]


@dataclass(frozen=True)
class Mix:
    """The rows that a run trains on, and those that choose its best step."""

    training: list[Drawn]  # every row that is shown, in order, repeats included
    validation: list[Drawn]


def kept_clean(train: Sequence[Dataset], hold_out: Dataset | None) -> list[Dataset]:
    """The datasets whose posts are taken out of the training rows."""
    clean = [hold_out] if hold_out else []
    # Only the benchmark's data can hold a test post, so other runs are spared the download.
    if any(dataset.name in BENCHMARK for dataset in train):
        clean.append(find_dataset(NEVER_TRAINED_ON))
    # A training split has no scored post, but other datasets' rows hold the quick suite's.
    return clean + [p for p in QUICK_PARTS.values() if p.part_of in train and not p.read_train]


def training_pool(train: Sequence[Dataset], hold_out: Dataset | None) -> Pool:
    """The rows that may be trained on, from each of these datasets."""
    for dataset in train:
        if dataset.part_of or not dataset.is_trained_on:
            instead = (
                f" Its training file is {dataset.training_set}." if dataset.training_set else ""
            )
            raise StanceError(f"{dataset.name} is a test set, and is never trained on.{instead}")
    if not train:
        raise StanceError("No dataset is left to train on. Name more in --train.")
    pool = {
        each: training_split(each) if each.read_train else load_splits(each).test for each in train
    }
    barred = {
        post_key(row.text)
        for each in kept_clean(train, hold_out)
        for row in (load_splits(each).test if each.part_of else published_rows(each))
    }
    return {
        dataset: [row for row in rows if post_key(row.text) not in barred]
        for dataset, rows in pool.items()
    }


def all_rows(pool: Pool) -> list[Drawn]:
    return [(dataset, row) for dataset, own in pool.items() for row in own]


def draw_mix(pool: Pool, recipe: Recipe, seed: int) -> Mix:
    rng = random.Random(seed)
    rows = all_rows(pool)
    groups, weights = _grouped(rows, recipe)
    candidates = {
        key: rng.sample(group, int(len(group) * _MOST_VALIDATED)) for key, group in groups.items()
    }
    turns = _interleave({key: iter(group) for key, group in candidates.items()}, weights)
    validation = list(islice(turns, recipe.validation_rows))
    validated = {post_key(row.text) for _, row in validation}
    rows = [(dataset, row) for dataset, row in rows if post_key(row.text) not in validated]
    if not validation or not rows:
        raise StanceError(
            "There are too few different posts to train on some and validate on others. "
            "Give at least 10 of one stance."
        )
    return Mix(in_order_shown(rows, recipe, rng), validation)


def in_order_shown(rows: Sequence[Drawn], recipe: Recipe, rng: random.Random) -> list[Drawn]:
    groups, weights = _grouped(rows, recipe)
    endless = {key: _reshuffled(group, rng) for key, group in groups.items()}
    count = min(recipe.epochs * len(rows), recipe.max_rows or recipe.epochs * len(rows))
    return list(islice(_interleave(endless, weights), count))


def _grouped(
    rows: Sequence[Drawn], recipe: Recipe
) -> tuple[dict[Hashable, list[Drawn]], dict[Hashable, float]]:
    """The groups that take turns, and how often each has one."""
    if recipe.sampling == "natural":
        return {None: list(rows)}, {None: 1.0}
    groups: dict[Hashable, list[Drawn]] = defaultdict(list)
    weights: dict[Hashable, float] = {}
    for dataset, row in rows:
        key = (dataset.name, row.label)
        groups[key].append((dataset, row))
        by_dataset = recipe.dataset_weights.get(dataset.name, 1.0)
        weights[key] = by_dataset * recipe.stance_weights.get(row.label, 1.0)
    if recipe.sampling == "by_dataset":
        sizes = Counter(dataset.name for dataset, _ in rows)
        weights = {
            key: weights[key] * len(group) / sizes[group[0][0].name]
            for key, group in groups.items()
        }
    return groups, weights


def _reshuffled(group: list[Drawn], rng: random.Random) -> Iterator[Drawn]:
    while True:
        yield from rng.sample(group, len(group))


def _interleave(
    streams: Mapping[Hashable, Iterator[Drawn]], weights: Mapping[Hashable, float]
) -> Iterator[Drawn]:
    """Evenly spaced turns and not random ones, so that each batch is close to the whole mix."""

    def timed(place: int, key: Hashable) -> Iterator[tuple[float, Drawn]]:
        start = (place + 0.5) / len(streams)
        return (((start + turn) / weights[key], row) for turn, row in enumerate(streams[key]))

    merged = heapq.merge(*(timed(*each) for each in enumerate(streams)), key=lambda pair: pair[0])
    return (row for _, row in merged)
