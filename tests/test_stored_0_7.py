"""What release 0.7.0 stored still opens and works. See `stored/README.md`."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lm_eval_stance import shares

STORED = Path(__file__).with_name("stored")
LABEL = "label posts.csv --target-column topic --model nli"


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(STORED / "0.6.0/nli", tmp_path / "nli")
    shutil.copy(STORED / "0.6.0/039a330/posts.csv", tmp_path)
    shutil.copytree(STORED / "0.7.0", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (10**9, 10**9))


def test_a_job_finishes_as_it_began_though_a_new_one_reads_each_post_once(stance):
    assert "Resuming" in stance(f"{LABEL} --output unfinished.csv").err
    before = pd.read_csv("labelled.csv")
    pd.testing.assert_frame_equal(pd.read_csv("unfinished.csv"), before, atol=1e-4)
    stance(f"{LABEL} --output new.csv")
    assert (pd.read_csv("new.csv").stance_p_agree - before.stance_p_agree).abs().max() > 1e-3
    assert json.loads(Path("new.csv.stance.json").read_text())["one_pass"]


def test_its_labels_are_extended_and_its_sheet_gives_the_same_shares(stance):
    posts = pd.read_csv("posts.csv", keep_default_na=False)
    pd.concat([posts[:1].assign(text="A new post", region="new"), posts]).to_csv(
        "posts.csv", index=False
    )
    assert "and their labels" in stance(f"{LABEL} --extend labelled.csv --output more.csv").err
    before = pd.read_csv("shares.csv", keep_default_na=False, na_values="")
    for name, where in (("labelled.csv", None), ("more.csv", "text != 'A new post'")):
        found = shares(name, "checked.csv", by="region", where=where)
        found = found[found.columns.intersection(before.columns)].iloc[:, -6:]
        pd.testing.assert_frame_equal(found, before.iloc[:, -6:], atol=0.02)


def test_its_results_and_its_submission_give_one_leaderboard(stance):
    for name in ("runs", "submission.json"):
        assert stance(f"report {name} --output {name}.csv").code == 0
    scores = [sorted(pd.read_csv(f"{name}.csv").macro_f1) for name in ("runs", "submission.json")]
    assert scores[0] == scores[1] and len(scores[0]) > 2
