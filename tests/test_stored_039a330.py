"""What the last commit of 0.6.0 stored still opens and works. See `stored/README.md`."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lm_eval_stance import shares
from tests.mock_server import MockServer

STORED = Path(__file__).with_name("stored")
LABEL = "label posts.csv --target-column topic"
LLAMA = f"{LABEL} --adapter llama_adapter --scheme context_analyze_ll"
READ_ANEW = [20, 21, 22]  # a placeholder, a repost chain and a quotation


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(STORED / "0.3.0/model", tmp_path / "model")
    shutil.copytree(STORED / "0.6.0/nli", tmp_path / "nli")
    shutil.copytree(STORED / "0.6.0/039a330", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (10**9, 10**9))


def assert_same_labels(found, before):
    found, before = (pd.read_csv(name).drop(index=READ_ANEW) for name in (found, before))
    pd.testing.assert_frame_equal(found[list(before)], before, atol=2e-3)


@pytest.mark.parametrize(
    ("command", "before"),
    [(LLAMA, "labelled.csv"), (f"{LABEL} --adapter nli_adapter", "by_nli.csv")],
)
def test_each_kind_of_adapter_labels_as_it_did(stance, command, before):
    assert stance(f"{command} --output again.csv").code == 0
    assert_same_labels("again.csv", before)


def test_a_job_resumes(stance):
    assert "Resuming" in stance(f"{LLAMA} --output unfinished.csv").err
    assert_same_labels("unfinished.csv", "labelled.csv")


def test_saved_replies_are_not_paid_for_again(stance):
    server = MockServer()
    server.port = 18431  # which is part of each reply's key
    with server:
        assert stance(f"{LABEL} --server {server.url} --model mock --output served.csv").code == 0
    posts = pd.read_csv("served.csv").query("stance_status == 'ok'")
    assert len(posts) - 40 <= len(server.row_requests) <= len(posts) - 40 + len(READ_ANEW)


@pytest.mark.parametrize("labelled", ["labelled.csv", "by_nli.csv"])
def test_a_stratified_sheet_corrects_each_models_labels(stance, labelled):
    found = shares(labelled, "checked.csv", by="region")
    assert found.checked.sum() == 3 * 75 and found.estimate.notna().any()


def test_that_sheet_is_extended(stance):
    assert stance("sample labelled.csv --extend checked.csv --rows 92 --output more.csv").code == 0
    before, more = pd.read_csv("checked.csv"), pd.read_csv("more.csv")
    assert len(more) == 92 and list(more.stance[:75]) == list(before.stance)


@pytest.mark.parametrize("folder", ["runs", "harness_runs"])
def test_results_give_their_own_scores_with_their_samples(stance, folder):
    done = stance(f"report {folder} --output all.csv")
    assert done.code == 0 and "skipped" not in done.err and "No samples" not in done.out
    expected = [
        value
        for path in Path(folder).glob("*/results*")
        for scores in json.loads(path.read_text())["results"].values()
        for name, value in scores.items()
        if name.startswith("macro_f1,")
    ]
    found = pd.read_csv("all.csv").query("reference.isna()")
    assert sorted(found["macro_f1"]) == pytest.approx(sorted(expected))
