"""`--learn-from`: the one sheet improves the labels, and stays evidence."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lm_eval_stance import label, read_table, sample, shares
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.predictors import baselines
from lm_eval_stance.predictors.cross_fitted import FOLDS, CrossFitted, fold_of
from stance_finetune import few_rows, folds, recipe, trainer
from stance_finetune.learner import Learner
from tests import tiny_models
from tests.support import ScriptedLM

pytestmark = pytest.mark.filterwarnings("ignore:Nearly every label")


def posts(count, rng):
    """A post's last word gives its stance away four times in five."""
    truth = rng.choice(STANCES, count, p=[0.5, 0.3, 0.2])
    cues = np.where(rng.random(count) < 0.8, truth, rng.choice(STANCES, count))
    return pd.DataFrame(
        {"text": [f"post{n} {cue}ish" for n, cue in enumerate(cues)], "truth": truth}
    )


def filled(labelled, rows, seed=0):
    sheet = sample(labelled, rows, seed=seed)
    return sheet.assign(stance=labelled.truth.to_numpy()[sheet["row"] - 1])


@pytest.fixture
def memoriser(monkeypatch):
    """`--model target` knows each post that it learnt from, and goes by the cue on any other."""

    def fit(rows):
        known = {post_key(row.text): row.label for row in rows}
        return lambda asked: [
            known.get(
                post_key(p.text), "agree" if p.text.lower().endswith(" agreeish") else "neutral"
            )
            for p in asked
        ]

    monkeypatch.setitem(baselines.LEARNERS, "target", fit)


def test_no_post_is_labelled_by_a_predictor_that_learnt_from_it_or_its_copy(memoriser):
    frame = posts(100, np.random.default_rng(0))
    frame = pd.concat([frame, frame.assign(text=frame.text.str.upper())], ignore_index=True)
    first = label(frame, target=["a", "b"], model=ScriptedLM())
    sheet = sample(first, 150).assign(stance=["disagree", "neutral"] * 75)
    again = label(frame, target=["a", "b"], model="target", learn_from=sheet)
    assert "disagree" not in set(again.stance)  # which only memory could give
    assert {fold_of(text) for text in frame.text} == set(range(FOLDS))


def test_coverage_holds_with_a_learner_that_memorises(memoriser):
    frame, covered = posts(300, np.random.default_rng(0)), []
    first, truth = label(frame, target="t", model=ScriptedLM()), frame.truth.value_counts() / 300
    for seed in range(80):
        sheet = filled(first, 90, seed)
        found = shares(label(frame, target="t", model="target", learn_from=sheet), sheet)
        covered += [row.low <= truth[row.stance] <= row.high for row in found.itertuples()]
    assert 0.925 < np.mean(covered) < 0.98


def test_learning_improves_the_labels_and_narrows_the_interval():
    frame = posts(1000, np.random.default_rng(0))
    first = label(frame, target="t", model=ScriptedLM())
    sheet = filled(first, 200)
    again = label(frame, target="t", model="tfidf", learn_from=sheet)
    assert (again.stance == frame.truth).mean() > 0.8
    before, after = shares(first, sheet), shares(again, sheet)
    assert (after.high - after.low < 0.8 * (before.high - before.low)).all()
    assert "200 checked rows in 5 folds" in " ".join(after.methods.split())


@pytest.fixture
def study(stance, scripted, tmp_path, monkeypatch):
    def short(*arguments, usual=recipe.load_recipe, **options):
        changes = {"max_rows": 16, "warmup_steps": 0, "learning_rate": 0.01}
        return usual(*arguments, **options).model_copy(update=changes)

    monkeypatch.setattr(recipe, "load_recipe", short)
    frame = posts(150, np.random.default_rng(0))
    frame.to_csv("posts.csv", index=False)
    stance("label posts.csv --target t --backend scripted --model m --output first.csv")
    filled(read_table("first.csv"), 90).to_excel("sheet.xlsx", index=False)
    model = tiny_models.save_classifier(tmp_path / "model", tiny_models.NLI_2)
    return f"label posts.csv --target t --model {model} --learn-from sheet.xlsx --output"


@pytest.mark.parametrize("commonest", STANCES)
def test_a_fold_that_learns_only_one_answer_keeps_the_model_as_it_was(commonest, capsys):
    taught = [Row("", "", "t", "", each) for each in [commonest] * 180 + [*STANCES] * 20]
    state = {}
    learner = SimpleNamespace(weights=lambda: dict(state), reset=lambda: state.update(others=15))
    predictor = SimpleNamespace(
        predict=lambda posts: [
            Prediction(STANCES[at % 3] if at < state["others"] else commonest) for at in posts
        ]
    )
    for others, kept in ((0, 15), (2, 15), (9, 9)):
        state["others"] = others
        assert folds._learnt_or_initial(learner, predictor, range(60), taught) == {"others": kept}
        assert ("keeps the model" in capsys.readouterr().err) == (kept != others)


def test_each_fold_has_its_own_weights_and_a_killed_job_resumes(stance, study, monkeypatch):
    fitted, steps, step = [], [], trainer.RecipeTrainer.training_step
    fit, set_weights, predict = few_rows.fit, Learner.set_weights, CrossFitted.predict

    def noted_fit(learner, rows, *arguments, **options):
        found = fit(learner, rows, *arguments, **options)
        fitted.append({fold_of(row.text) for _, row in rows})
        return found

    monkeypatch.setattr(few_rows, "fit", noted_fit)
    monkeypatch.setattr(
        trainer.RecipeTrainer, "training_step", lambda *a: steps.append(1) or step(*a)
    )
    assert stance(f"{study} unbroken.csv").code == 0
    assert fitted == [set(range(FOLDS)) - {fold} for fold in range(FOLDS)] and steps
    monkeypatch.setattr(Learner, "set_weights", lambda *_: None)
    stance(f"{study} last_folds.csv")
    unbroken, last = pd.read_csv("unbroken.csv"), pd.read_csv("last_folds.csv")
    assert (unbroken.stance_p_agree != last.stance_p_agree).mean() > 0.5
    monkeypatch.setattr(Learner, "set_weights", set_weights)

    def until_killed(self, asked):
        if Path("killed").exists():
            raise KeyboardInterrupt
        Path("killed").touch()
        return predict(self, asked)

    with monkeypatch.context() as patch:
        patch.setattr(
            CrossFitted, "posts_at_once", property(lambda _: 50, lambda *_: None), raising=False
        )
        patch.setattr(CrossFitted, "predict", until_killed)
        assert stance(f"{study} resumed.csv").code == 130
    changed = pd.read_excel("sheet.xlsx")[:85]
    changed.to_excel("other.xlsx", index=False)
    assert (
        "training rows was different"
        in stance(f"{study} resumed.csv".replace("sheet.", "other.")).err
    )
    steps.clear()
    assert "Resuming" in stance(f"{study} resumed.csv").err and not steps
    pd.testing.assert_frame_equal(pd.read_csv("resumed.csv"), unbroken, atol=0.02)
    assert not list(Path().glob("*.learning"))
    assert "corrected share" in stance("shares resumed.csv --checked sheet.xlsx").out


def test_what_learns_from_the_better_labels_has_seen_the_sheet(stance, study):
    stance("label posts.csv --target t --model tfidf --learn-from sheet.xlsx --output better.csv")
    table, checked = pd.read_csv("better.csv"), pd.read_excel("sheet.xlsx")["row"]
    table[~table.stance_row.isin(checked)].to_csv("better.csv", index=False)
    stance("label posts.csv --target t --model tfidf --train better.csv --output student.csv")
    assert "saw checked posts" in stance("shares student.csv --checked sheet.xlsx").out


def test_a_plain_encoder_and_a_language_model_learn_too(stance, study, tiny_llama, tmp_path):
    pd.read_excel("sheet.xlsx")[:30].to_excel("sheet.xlsx", index=False)
    plain = tiny_models.save_classifier(tmp_path / "plain", None, "bert")
    for model, options in ((plain, ""), (tiny_llama, "--scheme context_analyze_ll")):
        done = stance(
            f"label posts.csv --target t --model {model} {options} --learn-from sheet.xlsx "
            "--output out.csv --overwrite"
        )
        side = json.loads(Path("out.csv.stance.json").read_text())
        assert done.code == 0 and side["statuses"] == {"ok": 150}
        assert side["learning"]["learner"] == "lora" and side["seen_posts"]["complete"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("posts.csv", "others.csv", "does not have its own post"),
        ("sheet.xlsx", "few.csv", "at least 30"),
        ("--output", "--calibrate --output", "takes no"),
        ("--target t", "--target t --backend scripted", "runs here"),
        ("out.csv", "sheet.xlsx --overwrite", "never overwritten"),
    ],
)
def test_a_mistake_is_one_line(stance, study, old, new, message):
    pd.read_csv("posts.csv")[::-1].to_csv("others.csv", index=False)
    pd.read_excel("sheet.xlsx")[:20].to_csv("few.csv", index=False)
    done = stance(f"{study} out.csv".replace(old, new))
    assert done.code == 1 and message in done.err and len(done.err.splitlines()) == 1


def test_it_takes_the_coders_column_and_the_gpu_that_are_named(stance, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # so that it is put back
    frame = posts(60, np.random.default_rng(0))
    frame.to_csv("posts.csv", index=False)
    sheet = filled(label(frame, target="t", model=ScriptedLM()), 40)
    sheet.assign(guess="agree").to_csv("sheet.csv", index=False)
    command = "label posts.csv --target t --model tfidf --learn-from sheet.csv --output out.csv"
    assert stance(command).code == 1
    assert stance(f"{command} --coders stance --device cuda:1").code == 0
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "1"
