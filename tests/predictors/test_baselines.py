import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation import references
from lm_eval_stance.predictors.baselines import Baseline
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.reporting.build import build_report

ALL = "--model tfidf --model target --model majority"


@pytest.mark.parametrize("dataset", ["demo", "semevaltest"])
def test_the_reports_references_are_these_runs(stance, request, dataset):
    if dataset != "demo":
        request.getfixturevalue("real_data")
    assert stance(f"sweep {ALL} --tasks stance_{dataset} --limit 60").code == 0
    whole = build_report([Path("runs")])
    assert not whole.boards[0].references  # they are ranked instead
    ranked = {run.label: whole.resampler.estimate([run]) for run in whole.boards[0].runs}
    for name in ("tfidf", "majority"):
        alone = build_report([Path("runs", name)])
        lines = alone.boards[0].references
        found = {line.first.label: alone.resampler.estimate([line.first]) for line in lines}
        assert found == {other: each for other, each in ranked.items() if other != name}


def test_no_post_is_judged_by_a_model_that_learnt_it(stance):
    # Each post has its own word and a label by lot, so only memory could get it right.
    rows = [(f"only{n}", "t", STANCES[n * n % 7 % 3]) for n in range(150)] * 3
    pd.DataFrame(rows, columns=["text", "target", "label"]).to_csv("gold.csv", index=False)
    stance("""sweep --model tfidf --tasks stance_custom --metadata '{"stance_file": "gold.csv"}'""")
    (path,) = Path("runs").glob("*/results*")
    assert json.loads(path.read_text())["results"]["stance_custom_baseline"]["acc,none"] < 0.6


def test_it_labels_from_a_file_whose_posts_are_then_no_evidence(stance):
    texts = [f"{['love', 'hate', 'lunch'][n % 3]} it {n}" for n in range(90)]
    pd.DataFrame({"text": texts}).to_csv("posts.csv", index=False)
    label = "label posts.csv --target tax --output out.csv --overwrite --model"
    assert "Give --train" in stance(f"{label} tfidf").err
    stance(f"{label} majority --train demo")
    stance("sample out.csv --rows 40 --output sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(stance=[STANCES[(n - 1) % 3] for n in sheet["row"]]).to_csv(
        "sheet.csv", index=False
    )
    assert stance(f"{label} tfidf --train sheet.csv").code == 0
    assert list(pd.read_csv("out.csv")["stance"]) == list(STANCES) * 30
    assert "saw checked posts" in stance("shares out.csv --checked sheet.csv").out


def test_the_majority_is_one_stance_even_where_the_stances_are_even():
    rows = [Row(str(n), f"post {n}", "tax", "", ("agree", "disagree")[n % 2]) for n in range(200)]
    majority = Baseline("majority", Method("baseline", training_rows=rows, cross_validated=True))
    assert len({each.stance for each in majority.predict([row.post for row in rows])}) == 1


def test_kept_references_serve_only_the_same_rows_and_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "user_cache_path", lambda _: tmp_path / "cache")
    rows = load_splits(DATASETS["demo"]).test
    relabelled = [replace(row, label="agree") for row in rows]
    asked = [
        (rows, rows, None),
        (rows, rows, "all"),
        (rows[:9], rows, None),
        (rows, relabelled, None),
    ]
    expected = [references._answered(*each) for each in asked]
    assert [references.references(*each) for each in asked] == expected
    next((tmp_path / "cache/baselines").iterdir()).write_text("{")  # one is damaged
    assert [references.references(*each) for each in asked] == expected
    monkeypatch.setattr(references, "_answered", None)
    assert [references.references(*each) for each in asked] == expected
