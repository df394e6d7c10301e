from collections import Counter, defaultdict

import pytest

from lm_eval_stance import StanceError, load_dataset
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits, published_rows, training_split

COUNTS = {  # agree, disagree, neutral, as published
    "semeval": (731, 1342, 741),
    "semevaltest": (304, 715, 230),
    "pheme": (633, 335, 3254),
    "srq": (1369, 1548, 1354),
    "election": (3147, 3699, 2064),
    "wtwt": (6663, 4224, 40397),
    "covid": (288, 154, 6149),
    "demo": (30, 30, 30),
    "vast": (451, 490, 519),
    "pstance": (1032, 1125, 0),
    "covidstance": (263, 243, 294),
    "mtcsd": (470, 728, 1197),
    "gwsd": (76, 39, 85),
    "perspectrum": (1471, 1302, 0),
    "xstance": (1959, 1967, 0),
    "cstance": (2534, 2390, 2500),
}
OTHER_SPLITS = {  # train and validation, as published
    "vast": (13477, 2062),
    "pstance": (17224, 2193),
    "covidstance": (4533, 800),
    "mtcsd": (11173, 2306),
    "gwsd": (1850, 0),
    "perspectrum": (6978, 2071),
    "chatstance": (7128, 0),
}


@pytest.fixture(params=[name for name in DATASETS if name != "chatstance"])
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
    has_context = {True, False} if dataset.name == "mtcsd" else {dataset.name in ("pheme", "srq")}
    assert {bool(row.context) for row in rows} == has_context
    assert set(labels) == set(dataset.stances)


def test_all_is_scored_but_the_demonstrations_and_their_copies(dataset):
    splits = load_splits(dataset)
    assert len(splits.fewshot) == 5
    assert {row.label for row in splits.fewshot} == set(dataset.stances)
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


@pytest.mark.parametrize("name", OTHER_SPLITS)
def test_the_other_splits_are_as_published_and_offer_no_test_post(real_data, name):
    dataset, data = DATASETS[name], load_dataset(name)
    paths = [real_data / file.path for file in dataset.files]
    readers = (dataset.read_train, dataset.read_validation)
    assert tuple(len(list(read(paths))) if read else 0 for read in readers) == OTHER_SPLITS[name]
    scored = {post_key(row.text) for row in published_rows(dataset)}
    for split, published in zip(("train", "validation"), OTHER_SPLITS[name], strict=True):
        texts = list(data[split]["text"]) if published else []
        assert 0.8 * published <= len(texts) <= published and (split in data) == bool(published)
        assert all(map(str.strip, texts)) and not scored & set(map(post_key, texts))
    assert set(dataset.demonstration_ids) <= set(data["train"]["id"])
    assert ("test" in data) == dataset.is_scored


def test_copies_that_differ_in_quotation_marks_are_not_offered(real_data):
    assert len(load_dataset("pstance")["train"]) == 17224 - 4


def test_vasts_neutral_training_rows_have_their_unrelated_topic(real_data):
    rows = training_split(DATASETS["vast"])
    sided = {(row.text, row.target) for row in rows if row.label != "neutral"}
    neutral = [(row.text, row.target) for row in rows if row.label == "neutral"]
    assert len(neutral) > 2313 and sum(pair in sided for pair in neutral) < 0.1 * len(neutral)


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
