"""What release 0.6.0 stored still opens and works. `stored/README.md` says how it was made."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from lm_eval_stance import shares


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("stored") / "0.6.0", tmp_path, dirs_exist_ok=True)


def test_an_encoders_adapter_labels_as_it_did(stance):
    assert stance("label posts.csv --target tax --adapter adapter --output again.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("labelled.csv"), atol=2e-3)


def test_a_stratified_sheet_gives_the_shares_that_it_did(tmp_path):
    found = shares(tmp_path / "labelled.csv", tmp_path / "checked.csv", by="side")
    before = pd.read_csv(tmp_path / "shares.csv")
    assert before.estimate.notna().any()
    for name in ("low", "high"):
        assert list(found[name]) == pytest.approx(list(before[name]), nan_ok=True)
    # Its three shares added up to 99.6%.
    assert list(found.estimate) == pytest.approx(list(before.estimate), abs=0.002, nan_ok=True)


def test_a_timed_result_is_reported(stance):
    done = stance("report runs")
    assert (done.code, done.err) == (0, "") and "seconds for 1,000 rows" in done.out
