from collections import Counter, defaultdict

import pytest

from lm_eval_stance import StanceError, load_dataset
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits, published_rows

COUNTS = {  # agree, disagree, neutral, as published
    "semeval": (731, 1342, 741),
    "semevaltest": (304, 715, 230),
    "pheme": (633, 335, 3254),
    "srq": (1369, 1548, 1354),
    "election": (3147, 3699, 2064),
    "wtwt": (6663, 4224, 40397),
    "covid": (288, 154, 6149),
    "demo": (30, 30, 30),
}


@pytest.fixture(params=DATASETS)
def dataset(request):
    if request.param != "demo":
        request.getfixturevalue("real_data")
    return DATASETS[request.param]


def test_rows_and_labels_are_as_published(dataset):
    rows = published_rows(dataset)
    labels = Counter(row.label for row in rows)
    assert tuple(labels[stance] for stance in STANCES) == COUNTS[dataset.name]
    assert len({row.id for row in rows}) == len(rows) == dataset.rows
    assert all(row.text.strip() and row.target.strip() for row in rows)
    assert {bool(row.context) for row in rows} == {dataset.name in ("pheme", "srq")}


def test_all_is_scored_but_the_demonstrations_and_their_copies(dataset):
    splits = load_splits(dataset)
    assert len(splits.fewshot) == 5
    assert {row.label for row in splits.fewshot} == set(STANCES)
    shown = {post_key(row.text) for row in splits.fewshot}
    left_out = set(published_rows(dataset)) - set(splits.test)
    assert not shown & {post_key(row.text) for row in splits.test}
    assert {post_key(row.text) for row in left_out} <= shown


def test_the_first_rows_are_a_fair_sample(dataset):
    rows = load_splits(dataset).test
    for column in ("label", "target"):
        whole = Counter(getattr(row, column) for row in rows)
        first = Counter(getattr(row, column) for row in rows[:400])
        assert all(abs(first[k] / first.total() - n / len(rows)) < 0.07 for k, n in whole.items())


def test_no_wtwt_target_gives_the_label_away(real_data):
    rows = published_rows(DATASETS["wtwt"])
    kinds = defaultdict(set)
    for row in rows:
        kinds[row.target].add((row.label, row.id.partition("_")[0]))
    assert len(kinds) == 5
    every_kind = {*((stance, "main") for stance in STANCES), ("neutral", "comment")}
    assert all(found == every_kind for found in kinds.values())
    assert len(rows) - len({(post_key(row.text), row.target) for row in rows}) == 5457


def test_text_survives_reading(real_data):
    semeval = published_rows(DATASETS["semeval"])
    assert all(row.text.endswith("#SemST") for row in semeval)
    assert any('"' in row.text for row in semeval)
    beliefs = {row.target for row in published_rows(DATASETS["covid"])}
    assert len(beliefs) == len({belief.rstrip(".") for belief in beliefs})


def test_load_dataset():
    demo = load_dataset("Demo")
    assert {name: len(split) for name, split in demo.items()} == {"test": 85, "fewshot": 5}
    assert demo["test"].column_names == ["id", "text", "target", "context", "label"]
    with pytest.raises(StanceError, match="Choose from semeval"):
        load_dataset("semevl")


def test_the_hash_follows_content_and_order():
    rows = load_splits(DATASETS["demo"]).test
    assert len({rows_hash(rows), rows_hash(rows[1:]), rows_hash(rows[::-1])}) == 3
