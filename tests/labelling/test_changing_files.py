"""A file that is filtered or grows keeps its labels and its sheet."""

import numpy as np
import pandas as pd
import pytest

from lm_eval_stance import StanceError, label, sample, shares
from lm_eval_stance.backends.hf.lm import StanceHFLM
from tests.support import statement

LABEL = "label posts.csv --target tax --backend scripted --model m"
pytestmark = pytest.mark.filterwarnings("ignore::lm_eval_stance.StanceWarning")


def month(number, posts=300):
    truth = np.random.default_rng(number).choice(
        ["agree", "disagree"], posts, p=[0.9 / number, 1 - 0.9 / number]
    )
    texts = [f"{each}, says {number} {n}" for n, each in enumerate(truth)]
    return pd.DataFrame({"text": texts, "month": number, "side": np.arange(posts) % 2})


def fill(path):
    sheet = pd.read_csv(path)
    sheet.assign(stance=sheet.text.str.partition(",")[0]).to_csv(path, index=False)
    return sheet


@pytest.fixture
def asked(stance, scripted):
    """The posts that the model is asked about, once a first month has its labels and its sheet."""
    scripted.reply = lambda prompt: (
        found.append(statement(prompt)) or statement(prompt).partition(",")[0]
    )
    found = []
    month(1).to_csv("posts.csv", index=False)
    stance(f"{LABEL} --output out.csv")
    found.clear()
    return found


@pytest.mark.parametrize("strata", ["", "--strata side"])
@pytest.mark.parametrize(
    "how", ["--output out.csv --overwrite", "--extend out.csv --output new.csv"]
)
def test_a_grown_file_asks_only_about_new_posts_and_draws_from_them(stance, asked, strata, how):
    stance(f"sample out.csv --rows 80 {strata} --output first.csv")
    first, before = fill("first.csv"), shares("out.csv", "first.csv")
    grown = pd.concat([month(2), month(1).sample(frac=1, random_state=0)])  # newest first
    grown.to_csv("posts.csv", index=False)
    assert "300 rows were in out.csv" in stance(f"{LABEL} {how}").err
    name = "new.csv" if "new" in how else "out.csv"
    assert sorted(set(asked)) == sorted(month(2).text)
    assert list(pd.read_csv(name).stance) == list(grown.text.str.partition(",")[0])
    assert "300 posts of" in stance(f"shares {name} --checked first.csv").err
    np.testing.assert_allclose(
        shares(name, "first.csv", where="month == 1").estimate, before.estimate
    )

    stance(f"sample {name} --extend first.csv --output second.csv")
    second = fill("second.csv")
    assert list(second["row"][:80]) == list(first["row"]) and second.stance.count() == 80
    assert len(second) == 160 and second.text[80:].str.contains("says 2 ").all()
    for sheets in ("second.csv", ["first.csv", "second.csv"]):
        assert shares(name, sheets).estimate[0] == pytest.approx(
            grown.text.str.startswith("agree").mean()
        )
    assert len(sample(name, 220, extend="second.csv")) == 220
    assert "made again" in stance(f"{LABEL} --output {name} --overwrite").err
    assert shares(name, "second.csv").checked[0] == 160


def test_a_filtered_input_keeps_its_sheet_and_asks_nothing(stance, asked):
    stance("sample out.csv --rows 150 --output sheet.csv")
    fill("sheet.csv")
    expected = shares("out.csv", "sheet.csv", where="side == 1")
    month(1).query("side == 1").to_csv("posts.csv", index=False)
    stance(f"{LABEL} --output out.csv --overwrite")
    pd.testing.assert_frame_equal(shares("out.csv", "sheet.csv"), expected)
    assert not asked


def test_a_sheet_serves_a_file_that_was_added_to_and_labelled_anew(stance, asked):
    stance("sample out.csv --rows 80 --output first.csv")
    fill("first.csv")
    pd.concat([month(1), month(2)]).to_csv("posts.csv", index=False)
    stance(f"{LABEL} --output new.csv")
    assert len(sample("new.csv", extend="first.csv")) == 160


@pytest.mark.parametrize(
    "other", ["--scheme task_only", "--stances agree disagree", "--model-args revision=b"]
)
def test_labels_that_were_made_another_way_are_not_reused(stance, asked, other):
    done = stance(f"{LABEL} {other} --extend out.csv --output new.csv")
    assert "made again" in done.err and len(set(asked)) == 300


def test_overwriting_the_labels_of_the_same_input_makes_them_again(stance, asked):
    stance(f"{LABEL} --output out.csv --overwrite")
    assert len(set(asked)) == 300


def test_dropping_rows_by_what_coders_said_is_refused(stance, asked):
    stance("sample out.csv --rows 80 --output sheet.csv")
    dropped, posts = fill("sheet.csv")["row"][:15], pd.read_csv("out.csv")
    posts[~posts.stance_row.isin(dropped)].to_csv("out.csv", index=False)
    with pytest.raises(StanceError, match="no longer a random sample"):
        shares("out.csv", "sheet.csv")


def test_a_frame_with_several_targets_is_extended(scripted):
    options = {"target": ["a", "b"], "model": "m", "backend": "scripted"}
    first = label(month(1, 3), **options)
    scripted.reply = lambda prompt: "against"
    grown = label(pd.concat([month(2, 2), month(1, 3)[1:]]), extend=first, **options)
    assert list(grown.stance_row) == [4, 4, 5, 5, 2, 2, 3, 3]
    assert list(grown.stance) == ["disagree"] * 4 + ["agree"] * 4


@pytest.mark.parametrize("model", ["--model tfidf --train demo", "--backend scripted --model m"])
def test_two_classes_leave_no_post_neutral(stance, scripted, model):
    month(1, 40).to_csv("posts.csv", index=False)
    stance(f"label posts.csv --target tax {model} --stances for against --output out.csv")
    assert set(pd.read_csv("out.csv").stance) <= {"agree", "disagree"}
    assert "neutral" not in str(scripted.calls) + stance("shares out.csv").out
    assert (
        "agree and disagree" in stance("label posts.csv --target t --stances agree --dry-run").err
    )


def test_an_answer_serves_a_posts_other_copies_once_its_own_row_has_gone(stance, scripted):
    posts = pd.concat(
        [month(1, 60), month(1, 60).assign(month=2, text=lambda own: own.text + " https://t.co/a")]
    )
    posts.to_csv("posts.csv", index=False)
    stance(f"{LABEL} --output out.csv")
    stance("sample out.csv --output sheet.csv")
    assert len(fill("sheet.csv")) == 60
    posts.query("month == 2").to_csv("posts.csv", index=False)
    stance(f"{LABEL} --output out.csv --overwrite")
    found = shares("out.csv", "sheet.csv").iloc[0]
    assert found.checked == 60 and found.low == pytest.approx(
        posts.text.str.startswith("agree").mean()
    )


@pytest.mark.parametrize("first_by", ["name", "object"])
def test_labels_are_reused_only_from_the_same_loaded_weights(tiny_llama, first_by, capsys):
    loaded = StanceHFLM(tiny_llama, device="cpu")
    asked = {"target": "tax", "scheme": "context_analyze_ll"}
    first = label(month(1, 6), model=loaded if first_by == "object" else tiny_llama, **asked)
    if first_by == "object":
        label(month(1, 6), model=loaded, extend=first, **asked)
        assert "and their labels" in capsys.readouterr().err
    list(loaded.model.parameters())[-2].data[-1:] += 1  # as training in a notebook might
    extended = label(month(1, 6), model=loaded, extend=first, **asked)
    assert "as its model was another" in capsys.readouterr().err
    assert extended.stance_p_agree.equals(label(month(1, 6), model=loaded, **asked).stance_p_agree)
