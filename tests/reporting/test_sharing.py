"""Tracks, seeds, submissions and model cards."""

import csv
import json
import shutil
from pathlib import Path
from statistics import fmean, stdev

import pytest
from huggingface_hub import ModelCard

from lm_eval_stance import load_dataset
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.results.runs import MISSTATED
from lm_eval_stance.reporting.results.submission import EDITED
from lm_eval_stance.reporting.tables.leaderboard import leaderboard
from tests import tiny_models
from tests.reporting.test_boards import lines

TASK = "stance_demo_context_analyze"


def ranked(folder):
    return [line.first.label for line in build_report([Path(folder)]).boards[0].ranked]


def table(path):
    return list(csv.DictReader(Path(path).open()))


@pytest.fixture
def submitted(save_run, stance):
    save_run("a", TASK, f"{TASK}_ll")
    save_run("b", TASK, more_args={"api_key": "hush"})
    assert stance("report runs --output submission.json --output here.csv").code == 0
    return Path("submission.json")


def test_a_submission_has_no_post_and_gives_the_same_report(submitted, stance):
    text, rows = submitted.read_text(), load_dataset("demo")["test"]
    assert not any(row["text"][:20] in text for row in rows) and "hush" not in text
    first = stance("report runs").out
    shutil.rmtree("runs")
    again = stance("report submission.json --output there.csv --output page.html --output 2.json")
    assert again.out == first and "p=" in first
    for here, there in zip(table("here.csv"), table("there.csv"), strict=True):
        assert here | {"mean_words": ""} == there | {"mean_words": ""}
    assert Path("2.json").read_text() == text


EDITS = {
    "score": lambda run: run["result"]["results"][TASK].update({"macro_f1,none": 0.99}),
    "answers": lambda run: run["rows"].update(answer=run["rows"]["gold"]),
    "gold": lambda run: run["rows"].update(
        gold=[each or "agree" for each in run["rows"]["answer"]]
    ),
    "rows taken out": lambda run: run.update(rows=None),
    "a short column": lambda run: run["rows"]["answer"].pop(),
    "record": lambda run: run["result"]["configs"][TASK]["metadata"]["stance_record"].update(
        training_data="recorded"
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_submission_is_caught_and_stays_caught(submitted, stance, edit):
    content = json.loads(submitted.read_text())
    (run,) = (
        e for e in content["runs"] if e["result"]["config"]["model_args"]["pretrained"] == "b"
    )
    EDITS[edit](run)
    submitted.write_text(json.dumps(content, indent=1))
    assert EDITED in stance("report submission.json --output again.json").out
    assert set(ranked(submitted)) == set(ranked("again.json")) == {"a"}


@pytest.mark.parametrize("with_samples", [True, False])
def test_an_edited_score_is_worked_out_again_and_unranked(save_run, tmp_path, with_samples):
    save_run("a", TASK)
    path = save_run("b", TASK, with_samples=with_samples)
    content = json.loads(path.read_text())
    true, content["results"][TASK]["macro_f1,none"] = (
        content["results"][TASK]["macro_f1,none"],
        0.99,
    )
    path.write_text(json.dumps(content))
    line = lines(tmp_path)["b"]
    assert line["rank"] == "" and MISSTATED in line["notes"]
    assert line["macro-F1 [95%]"].startswith(f"{true:.3f}")
    assert ("not recomputed" in line["notes"]) != with_samples


def test_sampled_seeds_give_their_mean_and_spread(save_run, tmp_path):
    scores, sampled = [], {"gen_kwargs": {"do_sample": True, "temperature": 1}}
    for seed, word in enumerate(("for", "against", "neutral")):
        path = save_run("a", TASK, reply=lambda _, w=word: w, torch_random_seed=seed, **sampled)
        scores.append(json.loads(path.read_text())["results"][TASK]["macro_f1,none"])
    save_run("b", TASK)
    line = lines(tmp_path)["a"]
    assert line["macro-F1 [95%]"].startswith(f"{fmean(scores):.3f} [")
    assert f"mean of 3 seeds (SD {stdev(scores):.3f}" in line["notes"]
    assert "p" in line["against first"] and not build_report([tmp_path]).skipped


def test_tracks_are_ranked_apart_and_a_card_gets_its_scores(stance, tiny_llama):
    tiny_models.with_adapter(tiny_models.build("llama")).save_pretrained("theirs")
    Path("gold.csv").write_text("text,target,label\n" + "".join(f"p {n},t,for\n" for n in range(9)))
    sweep = f"sweep --model {tiny_llama} --adapter theirs --tasks stance_custom_context_analyze_ll"
    metadata = {"stance_file": "gold.csv", "stance_trained_on": ["train.csv"]}
    assert stance(f"{sweep} --metadata '{json.dumps(metadata)}'").code == 0
    report = build_report([Path("runs")])
    by_track = {board.title.rpartition("; ")[2]: board for board in report.boards}
    assert {line.first.entry.adapter for line in by_track["zero-shot"].ranked} == {""}
    assert {line.first.entry.adapter for line in by_track["in domain"].ranked} == {"theirs"}
    assert sum("pre-training" in " ".join(leaderboard(report, b).notes) for b in report.boards) == 1

    body = ModelCard.load("theirs/README.md").text
    for _ in range(2):
        done = stance("report runs --card theirs --output all.csv")
    assert "Adapters beside their base models" in done.out
    runs = [row for row in table("all.csv") if not row["reference"]]
    assert sorted(row["training_data"] for row in runs) == ["declared"] * 2 + ["not stated"] * 2
    card = ModelCard.load("theirs/README.md")
    expected = {round(float(row["macro_f1"]), 4) for row in runs if row["adapter"]}
    assert {each.metric_value for each in card.data.eval_results} == expected
    assert (len(card.data.eval_results), card.text) == (2, body)
