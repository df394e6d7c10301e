"""`stance score`."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.splits import load_splits, published_rows
from tests.conftest import REAL_DATA

SAID = {
    "FAVOR": "agree",
    "It is against it.": "disagree",
    "neither": "neutral",
    "": None,
    "eh": None,
}
SCORE = "score p.csv --dataset demo --name mine"


def predictions():
    frame = pd.DataFrame(map(asdict, published_rows(DEMO)))
    return frame.assign(gold=frame["label"], label=[list(SAID)[n * n % 5] for n in range(90)])


def macro_f1():
    (path,) = Path("runs").glob("*/results*")
    (scores,) = json.loads(path.read_text())["results"].values()
    return scores["macro_f1,none"]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda f: f[["id", "label"]], ""),
        (lambda f: f.sample(frac=1, random_state=0).drop(columns="id"), ""),
        (lambda f: f.assign(id=f["id"].iloc[::-1].array), ""),  # the file's own numbering
        (lambda f: f.drop(columns=["id", "target"]), ""),
        (lambda f: pd.concat([f, f, f[:1].assign(id="x", text="another")]), ""),
        (
            lambda f: pd.DataFrame(
                {"a": f["text"] + " ", "b": f["target"].str.upper(), "c": f["label"]}
            ),
            "--text-column a --target-column b --label-column c",
        ),
        (lambda f: f.replace({"label": {"FAVOR": "1"}}), "--label-map 1=agree"),
    ],
)
def test_the_score_is_scikit_learns_however_the_rows_are_matched(stance, change, options):
    frame = predictions()
    change(frame).to_csv("p.csv", index=False)
    done = stance(f"{SCORE} {options}")
    assert done.code == 0, done.err
    scored = frame[frame["id"].isin([row.id for row in load_splits(DEMO).test])]
    said = scored["label"].map(SAID).fillna("none")
    assert macro_f1() == pytest.approx(
        f1_score(scored["gold"], said, labels=STANCES, average="macro")
    )
    assert f"{len(change(frame)) - 85} other rows" in done.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[:-3], "no answer for 3 of the 85 rows"),
        (lambda f: f[["id", "label"]][:-3], "no answer for 3 of the 85 rows"),
        (lambda f: f[["label", "gold"]], "matched by an id column"),
        (lambda f: pd.concat([f, f.assign(label="for")]), "two answers"),
        (lambda f: pd.concat([f, f.assign(label="for")]).drop(columns="id"), "different answers"),
        (lambda f: f.assign(prediction="for"), "--label-column"),
        (lambda f: f.assign(label=[0, 1, 2] * 30), "--label-map"),
        (lambda f: f.assign(label="LABEL_1"), "--label-map"),
    ],
)
def test_a_doubt_is_one_line_and_no_result(stance, change, message):
    change(predictions()).to_csv("p.csv", index=False)
    done = stance(SCORE)
    assert done.code == 1 and message in done.err.splitlines()[-1]
    assert not Path("runs").exists()


def test_a_post_with_two_targets_needs_them_and_a_repeat_takes_its_own_answer(stance):
    rows = [(f"post {n}", t, STANCES[(n + (t == "b")) % 3]) for n in range(20) for t in "ab"]
    gold = pd.DataFrame(
        [*rows, *[("again", "a", s) for s in STANCES]], columns=["text", "target", "label"]
    )
    gold.to_csv("gold.csv", index=False)
    gold.drop(columns="target").to_csv("p.csv", index=False)
    options = """--dataset custom --metadata '{"stance_file": "gold.csv"}'"""
    assert "needs --target-column" in stance(f"score p.csv {options}").err
    assert stance(f"score gold.csv {options}").code == 0 and macro_f1() == 1


def test_it_joins_the_board_of_a_sweep_and_meets_it_in_a_paired_test(stance, scripted):
    frame = predictions()
    frame.assign(label=frame["gold"]).to_csv("p.csv", index=False)
    stance(f"{SCORE} --limit 50")
    stance("sweep --backend scripted --model a --tasks stance_demo_fsp --limit 50")
    first, second = re.findall(r"(?m)^\d .*", stance("report runs").out)[:2]
    assert first.split()[:4] == ["1", "mine", "file", "1.000"] and "behind, p<0.001" in second


def test_gpt_35s_answers(real_data, stance):
    path = REAL_DATA.parent / "gpt35_answers/prompt_3.jsonl"
    if not path.exists():
        pytest.skip("there are no gpt35_answers beside STANCE_DATA_DIR")
    columns = "--text-column sent --target-column topic --label-column chat_result"
    assert stance(f"score {path} --dataset semevaltest {columns}").code == 0
    assert macro_f1() == pytest.approx(0.647, abs=0.003)
