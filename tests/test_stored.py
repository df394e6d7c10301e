"""What release 0.3.0 stored still opens and works. `stored/README.md` says how it was made."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from lm_eval.api.registry import get_model

from lm_eval_stance import StanceError
from tests.support import PAPER, evaluate, records, task_record

LABEL = "label posts.csv --target-column topic --model model --scheme context_analyze_ll"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored") / "0.3.0", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (10**9, 10**9))
    monkeypatch.chdir(tmp_path)


def hf(**arguments):
    return get_model("hf")("model", device="cpu", **arguments)


def test_results_give_their_own_scores_with_their_samples(stance):
    done = stance("report runs --output all.csv --output all.html")
    assert done.code == 0 and "skipped" not in done.err
    expected = [
        value
        for path in Path("runs").glob("*/results*")
        for scores in json.loads(path.read_text())["results"].values()
        for name, value in scores.items()
        if name.startswith("macro_f1,")
    ]
    found = pd.read_csv("all.csv").query("reference.isna()")
    assert sorted(found["macro_f1"]) == pytest.approx(sorted(expected))
    assert (len(found), set(found["interval_from"])) == (5, {"posts"})


def test_the_adapter_labels_as_it_did(stance):
    assert stance(f"{LABEL} --adapter adapter --output again.csv").code == 0
    again, before = (pd.read_csv(name)[7:] for name in ("again.csv", "tuned.csv"))
    pd.testing.assert_frame_equal(again[list(before)], before, atol=1e-4)


def test_the_adapter_is_refused_on_the_posts_that_it_saw():
    with pytest.raises(StanceError, match="trained on the posts of 31 of its 31 rows"):
        evaluate(hf(peft="adapter"), "stance_custom_fsp", metadata={"stance_file": "gold.csv"})


@pytest.mark.parametrize(
    "text",
    [
        "@council paint &amp; bollards are not a plan",
        "@Council paint & bollards are not a plan",
        "https://example.org/b自行车道很好",
    ],
)
def test_the_adapters_hashes_catch_a_post_as_it_was_spelt_or_decoded(text):
    texts = [text] * 2 + [f"new post {n}" for n in range(30)]
    pd.DataFrame({"text": texts, "target": "t", "label": "agree"}).to_csv("new.csv", index=False)
    with pytest.raises(StanceError, match="trained on the posts of 2 of"):
        evaluate(hf(peft="adapter"), "stance_custom_fsp", metadata={"stance_file": "new.csv"})


def test_the_cache_answers_for_its_model_and_no_other():
    lm, options = hf(), {"limit": 6, "gen_kwargs": "max_gen_toks=4", "use_cache": "cache"}
    lm.model.get_input_embeddings().register_forward_pre_hook(lambda *_: pytest.fail("it ran"))
    (path,) = Path("runs").glob("*/samples_stance_demo_cot*")
    logged = [json.loads(json.loads(line)["filtered_resps"][0]) for line in path.open("rb")]
    found = records(evaluate(lm, "stance_demo_cot", metadata=PAPER, **options))
    said = [
        [(s["prompt"], s["output"]) for e in own for s in e["steps"]] for own in (found, logged)
    ]
    assert said[0] == said[1]
    with pytest.raises(StanceError, match="another model"):
        evaluate(hf(dtype="bfloat16"), "stance_demo_cot", **options)


@pytest.mark.parametrize("labelled", ["labelled.csv", "tuned.csv", "again.xlsx"])
def test_the_sheet_corrects_old_and_new_labels(stance, labelled):
    if not Path(labelled).exists():
        stance(f"{LABEL} --output {labelled}")
    done = stance(f"shares {labelled} --checked checked.xlsx --by topic")
    assert done.code == 0, done.err
    # Every row on this target was checked, so its shares are exact.
    assert re.search(r"A sugar tax +15 +agree .* 15 +33.3% +33.3% to 33.3%", done.out)


def test_the_labelled_file_gives_the_same_draw_and_can_be_trained_on(stance):
    assert stance("sample labelled.csv --rows 3 --output more.csv").code == 0
    assert list(pd.read_csv("more.csv")["row"]) == list(pd.read_excel("checked.xlsx")["row"][:3])
    command = "finetune --model model --train labelled.csv --recipe recipe.yaml --max-rows 4"
    assert stance(f"{command} --output student").code == 0


def test_the_unfinished_job_resumes_with_the_labels_that_it_had(stance):
    with closing(sqlite3.connect("unfinished.csv.progress")) as database, database:
        # The model says agree on every row, so this shows which were not asked again.
        database.execute("UPDATE chunks SET results = replace(results, 'agree', 'neutral')")
    done = stance(f"{LABEL} --output unfinished.csv")
    assert done.code == 0, done.err
    assert list(pd.read_csv("unfinished.csv")["stance"][7:]) == ["neutral"] * 57 + ["agree"] * 32


def test_the_recipe_trains(stance):
    command = "finetune --model model --train gold.csv --recipe recipe.yaml --output again"
    assert stance(command).code == 0
    again, before = (
        json.loads(Path(name, "stance_training.json").read_text()) for name in ("again", "adapter")
    )
    assert again["recipe"].items() >= before["recipe"].items()
    assert again["rows_seen"] == before["rows_seen"]


def test_the_sweep_file_runs_with_its_wording(stance):
    assert stance("sweep sweep.yaml --output again").code == 0
    assert len(list(Path("again").glob("*/results*"))) == 2
    metadata = {"stance_wording": "wording.yaml"}
    results = evaluate(hf(), "stance_demo_task_definition_ll", limit=1, metadata=metadata)
    assert records(results)[0]["steps"][0]["prompt"].startswith("Stance means the position")
    assert task_record(results)["wording_hash"].startswith("bb2f680")


def test_rows_that_were_labelled_but_are_not_posts_are_left_out(stance):
    assert "left out of everything: 4." in stance("shares labelled.csv --checked checked.xlsx").out
    stance(f"{LABEL} --output unfinished.csv")
    assert pd.read_csv("unfinished.csv")["stance"][3:7].isna().all()


def test_an_adapter_whose_posts_were_not_recorded_corrects_nothing(stance):
    assert "people's labels alone" in stance("shares tuned.csv --checked checked.xlsx").out
    assert "people's labels alone" not in stance("shares labelled.csv --checked checked.xlsx").out


@pytest.mark.parametrize("name", ["labelled.csv", "tuned.csv"])
def test_an_edited_label_is_refused_and_a_resaved_file_is_not(stance, name):
    frame = pd.read_csv(name, keep_default_na=False)
    frame.to_csv(name, sep=";", index=False)
    assert stance(f"shares {name} --checked checked.xlsx").code == 0
    frame.loc[:2, "stance"] = "disagree"
    frame.to_csv(name, index=False)
    assert "has been edited" in stance(f"shares {name} --checked checked.xlsx").err


def test_a_job_that_named_no_model_resumes_with_the_default_of_its_day(stance, monkeypatch):
    monkeypatch.setattr("lm_eval_stance.labelling.progress._VERSION_1_DEFAULT", "model")
    with closing(sqlite3.connect("unfinished.csv.progress")) as database, database:
        database.execute("UPDATE facts SET value = replace(value, 'analyze_ll', 'analyze')")
    done = stance("label posts.csv --target-column topic --output unfinished.csv")
    record = json.loads(Path("unfinished.csv.stance.json").read_text())
    assert "Resuming" in done.err
    assert (record["model"], record["rows_from_earlier_release"]) == ("model", 64)
