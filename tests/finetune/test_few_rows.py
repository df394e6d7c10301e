"""Few rows, a teacher's labels, a head start and several seeds, from the command line."""

import json
import random
import re
import shutil
from pathlib import Path
from statistics import stdev

import pandas as pd
import pytest
from sklearn.metrics import f1_score

from lm_eval_stance.backends.adapters.loaded import stored_adapter
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.gold_file import GoldFile
from stance_finetune import check, few_rows
from stance_finetune import job as jobs
from tests import tiny_models
from tests.finetune.jobs import recipe, weights


@pytest.fixture(scope="module")
def nli_model(tmp_path_factory):
    return tiny_models.save_classifier(tmp_path_factory.mktemp("nli"), tiny_models.NLI_2)


def write_gold(name, count, start=0):
    rows = [(f"post {n} says so", "tax", STANCES[n % 3]) for n in range(start, start + count)]
    pd.DataFrame(rows, columns=["text", "target", "stance"]).to_csv(name, index=False)
    Path("r.yaml").write_text(recipe(cross_validate_up_to=500).model_dump_json())
    return [text for text, *_ in rows]


def record(folder):
    return json.loads(Path(folder, "stance_training.json").read_text())


@pytest.mark.parametrize(
    ("count", "learner", "folds"), [(50, "head", 3), (200, "lora", 3), (501, "lora", None)]
)
def test_the_learner_suits_the_count(stance, nli_model, count, learner, folds):
    write_gold("gold.csv", count)
    done = stance(f"finetune --model {nli_model} --train gold.csv --max-rows 16 --output a")
    found = record("a")
    assert (found["learner"], found["check"]["folds"]) == (learner, folds)
    assert "{before:.3f} before training and {after:.3f} after".format(**found["check"]) in done.err
    moved = any(each.any() for name, each in weights(Path("a")).items() if "lora_B" in name)
    assert moved == (learner == "lora")


@pytest.mark.parametrize("kind", ["nli", "generative"])
def test_a_learner_that_memorises_gains_nothing_and_the_user_is_told(
    stance, nli_model, tiny_llama, kind, monkeypatch
):
    """Every post is there twice, so a fold by row would find its answers."""
    texts, known, fit = write_gold("once.csv", 30), {}, few_rows.fit
    once = pd.read_csv("once.csv")
    pd.concat([once, once.assign(text=once.text.str.upper())]).to_csv("gold.csv", index=False)

    def memorise(learner, rows, *arguments, **options):
        known.clear()
        known.update({row.text.lower(): row.label for _, row in rows})
        return fit(learner, rows, *arguments, **options)

    def recall(_, drawn):
        return [Prediction(known.get(row.text.lower())) for _, row in drawn]

    monkeypatch.setattr(few_rows, "fit", memorise)
    monkeypatch.setattr(few_rows, "predict", recall)
    monkeypatch.setattr(jobs, "predict", lambda _, drawn: [Prediction("agree")] * len(drawn))
    model = nli_model if kind == "nli" else tiny_llama
    done = stance(f"finetune --model {model} --train gold.csv --recipe r.yaml --output a")
    assert record("a")["check"]["after"] == 0 and set(known) == set(texts)
    assert "warning: The adapter scored worse than the model" in done.err
    assert "scored worse" in Path("a/README.md").read_text()


@pytest.mark.parametrize("seed", range(5))
def test_the_check_is_scikit_learns_macro_f1(seed):
    rng = random.Random(seed)
    gold, before, after = (rng.choices(STANCES, k=60) for _ in range(3))
    rows = [Row(str(n), f"post {n // 2}", "t", "", label) for n, label in enumerate(gold)]
    found = check.compare(rows, before, after, folds=3)
    expected = [f1_score(gold, each, average="macro") for each in (before, after)]
    assert [found.before, found.after] == pytest.approx(expected)
    assert found.change_interval[0] < found.after - found.before < found.change_interval[1]
    assert (check.warning(found) is None) == (found.after > found.before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--train tiny.csv", "Give at least 15"),
        ("--train same.csv", "Every row's stance is agree"),
        ("--train gold.csv --apply-chat-template", "does not apply"),
        ("--train gold.csv --adapter .", "Cannot read the adapter"),
        ("--train gold.csv --model-args peft=a", "give --adapter"),
    ],
)
def test_a_mistake_is_one_line(stance, nli_model, options, message):
    write_gold("tiny.csv", 14)
    write_gold("gold.csv", 30)
    pd.read_csv("gold.csv").assign(stance="for").to_csv("same.csv", index=False)
    done = stance(f"finetune --model {nli_model} --output a {options}")
    assert done.code == 1 and message in done.err and len(done.err.splitlines()) == 1
    assert not list(Path().glob("a*"))


@pytest.mark.parametrize("kind", ["nli", "generative"])
def test_training_from_an_adapter_starts_at_its_weights_and_inherits_its_posts(
    stance, nli_model, tiny_llama, kind
):
    first, second = write_gold("first.csv", 18), write_gold("second.csv", 24, start=12)
    model = nli_model if kind == "nli" else f"{tiny_llama} --apply-chat-template"
    options = "--recipe r.yaml --precision fp32"
    Path("r.yaml").write_text(recipe(cross_validate_up_to=500, max_rows=24).model_dump_json())
    assert stance(f"finetune --model {model} --train first.csv {options} --output a").code == 0
    slow = recipe(cross_validate_up_to=500, max_rows=32, learning_rate=1e-5, rank=8)
    Path("r.yaml").write_text(slow.model_dump_json())
    assert stance(f"finetune --adapter a --train second.csv {options} --output b").code == 0

    start, end = weights(Path("a")), weights(Path("b"))
    assert 0 < max((start[name] - end[name]).abs().max() for name in start) < 1e-3
    seen = stored_adapter("b").seen
    assert seen.complete and all(text in seen for text in first + second)
    assert record("b")["check"]["rows"] == 18  # those that the first adapter had not seen
    assert stored_adapter("b").record.trained_on == ["first.csv", "second.csv"]
    assert (
        stance("label second.csv --target x --stance-column s --adapter b --output o.csv").code == 0
    )

    # With no record, nothing is known of what the first adapter saw.
    Path("a/stance_training.json").unlink()
    config = json.loads(Path("a/adapter_config.json").read_text())
    Path("a/adapter_config.json").write_text(json.dumps(config | {"auto_mapping": None}))
    assert stance(f"finetune --adapter a --train second.csv {options} --output c").code == 0
    assert not stored_adapter("c").seen.complete


def test_an_adapter_brings_its_words_but_never_leave_to_run_code(stance, nli_model):
    write_gold("gold.csv", 18)
    shutil.copytree(nli_model, "model")
    options = "--words supports/denies --model-args trust_remote_code=True"
    assert stance(f"finetune --model model --train gold.csv {options} --output a").code == 0
    label = "label gold.csv --target x --stance-column s --adapter a"
    assert stance(f"{label} --output o.csv").code == 0
    side = json.loads(Path("o.csv.stance.json").read_text())
    assert (side["words"], side["model_args"]) == ("supports/denies", {})
    Path("model").rename("moved")
    assert "Give its place as --model" in stance(f"{label} --output p.csv").err
    assert stance(f"{label} --model moved --output p.csv").code == 0


def test_a_student_learns_a_teachers_probabilities_unless_a_label_was_corrected(stance, nli_model):
    write_gold("gold.csv", 30)
    pd.read_csv("gold.csv")[["text"]].to_csv("posts.csv", index=False)
    assert stance(f"label posts.csv --target tax --model {nli_model} --output taught.csv").code == 0
    taught = pd.read_csv("taught.csv")
    weights_of_rows = [[0.2, 0.7, 0.1], [0.6, 0.1, 0.3]] * 15
    taught[[f"stance_p_{each}" for each in STANCES]] = weights_of_rows
    taught["stance"] = ["neutral", *["agree", "disagree"] * 14, "agree"]
    taught.to_csv("taught.csv", index=False, sep=";", decimal=",")
    rows, _ = GoldFile(Path("taught.csv"), with_probabilities=True).read()
    assert [row.probabilities for row in rows] == [None, *map(pytest.approx, weights_of_rows[1:])]

    start = f"finetune --model {nli_model} --train taught.csv"
    assert "29 with a model's probabilities" in stance(f"{start} --output soft").err
    assert "probabilities" not in stance(f"{start} --no-probabilities --output hard").err
    soft, hard = weights(Path("soft")), weights(Path("hard"))
    assert any((soft[name] != hard[name]).any() for name in soft)


def test_seeds_are_scored_on_a_held_out_file_with_their_spread(stance, nli_model, monkeypatch):
    write_gold("test.csv", 40, start=100)
    write_gold("gold.csv", 18)
    command = f"finetune --model {nli_model} --train gold.csv --recipe r.yaml --output runs"
    done = stance(f"{command} --seed 4 --seeds 3 --hold-out test.csv")
    assert [record(f"runs/seed-{seed}")["seed"] for seed in (4, 5, 6)] == [4, 5, 6]
    scores = []
    for path in Path("runs/results").glob("*/results_*.json"):
        content = json.loads(path.read_text())
        if "peft" in content["config"]["model_args"]:
            scores.append(content["results"]["stance_custom_nli"]["macro_f1,none"])
    assert len(scores) == 3
    assert f"{sum(scores) / 3:.3f} (SD {stdev(scores):.3f}; {min(scores):.3f} to" in done.out
    monkeypatch.delattr("lm_eval_stance.backends.encoder.model.Encoder")
    assert stance(f"{command} --seed 4 --seeds 3 --hold-out test.csv").out == done.out


def test_with_no_test_set_seeds_give_their_cross_validated_scores(stance, nli_model):
    write_gold("gold.csv", 18)
    done = stance(f"finetune --model {nli_model} --train gold.csv --seeds 2 --output runs")
    for seed in (0, 1):
        after = record(f"runs/seed-{seed}")["check"]["after"]
        assert re.search(rf"\| {seed} .*\| {after:.3f}", done.out)


def test_other_hypotheses_than_the_adapters_are_pointed_out(stance, nli_model):
    write_gold("gold.csv", 18)
    Path("w.yaml").write_text(
        "hypotheses:\n  entity: {agree: 'Up {target}', disagree: 'No {target}'}"
    )
    stance(f"finetune --model {nli_model} --train gold.csv --wording w.yaml --output a")
    label = "label gold.csv --target x --stance-column s --adapter a --output o.csv --overwrite"
    assert "other hypotheses" in stance(label).err
    assert "other hypotheses" not in stance(f"{label} --wording w.yaml").err
