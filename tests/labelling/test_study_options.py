"""Several targets, a codebook, and a warning when nearly all labels are one."""

from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import lm_eval_stance
from tests.support import ScriptedLM, statement

LABEL = "label posts.csv --backend scripted --model m --output out.csv"
RULES = "Agree: wants it {kept}.\n\n=Sarcasm </s> is disagreement."


def by_target(prompt):
    return "for" if "entity: Tax" in prompt else "against"


def test_each_post_has_a_row_for_each_target(stance, scripted):
    scripted.reply = by_target
    frame = pd.DataFrame({"text": ["a", "", "c"], "n": [7, 8, 9]})
    frame.to_csv("posts.csv", index=False)
    assert stance(f"{LABEL} --target Tax --target Guns --target Guns").code == 0
    from_python = lm_eval_stance.label(frame, target=["Tax", "Guns"], model=scripted)
    for found in (pd.read_csv("out.csv"), from_python):
        assert list(found.n) == [7, 7, 8, 8, 9, 9] and list(found.stance_row) == [1, 1, 2, 2, 3, 3]
        assert list(found.stance_target) == ["Tax", "Guns"] * 3
        assert list(found.stance.fillna("")) == ["agree", "disagree", "", "", "agree", "disagree"]

    pd.read_csv("out.csv").sort_values("stance").to_csv("out.csv", index=False)
    stance("sample out.csv --output sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet["stance"] = sheet.target.map({"Tax": "neutral", "Guns": "disagree"})
    table = lm_eval_stance.shares("out.csv", sheet).set_index(["stance_target", "stance"])
    assert list(table.naive) == [0, 1, 0, 1, 0, 0] and list(table.estimate) == [0, 1, 0, 0, 0, 1]


def test_a_column_named_as_a_derived_one_clashes_only_when_that_is_added(stance, scripted):
    pd.DataFrame({"text": ["a"], "stance_target": "mine"}).to_csv("posts.csv", index=False)
    assert "already has 'stance_target'" in stance(f"{LABEL} --target a --target b").err
    assert stance(f"{LABEL} --target a").code == 0


@pytest.mark.parametrize("scheme", ["context_analyze", "cot"])
def test_the_model_and_the_coders_get_the_same_codebook(stance, scripted, scheme):
    Path("rules.txt").write_text(RULES, encoding="utf-16", newline="\r\n")
    pd.DataFrame({"text": ["a", "b"]}).to_csv("posts.csv", index=False)
    assert stance(f"{LABEL} --target tax --scheme {scheme} --codebook rules.txt").code == 0
    assert all(RULES in prompt for call in scripted.calls for prompt, _ in call)
    Path("rules.txt").unlink()
    for ending in ("xlsx", "csv"):
        stance(f"sample out.csv --output sheet.{ending}")
    cells = openpyxl.load_workbook("sheet.xlsx")["codebook"]["A"]
    assert "\n".join(cell.value or "" for cell in cells) == RULES and cells[2].data_type == "s"
    sheet = pd.read_csv("sheet.csv")
    assert sheet.codebook[0] == RULES
    sheet.assign(stance="agree").to_csv("sheet.csv", index=False)
    assert "with our codebook" in " ".join(
        stance("shares out.csv --checked sheet.csv --methods").out.split()
    )


def test_a_job_does_not_resume_under_other_rules(stance, scripted, posts_at_once):
    posts_at_once(1)
    scripted.reply = lambda prompt: ["for"][statement(prompt) == "b"]
    pd.DataFrame({"text": ["a", "b"]}).to_csv("posts.csv", index=False)
    stance(f"{LABEL} --target tax")
    Path("rules.txt").write_text(RULES)
    assert "was different" in stance(f"{LABEL} --target tax --codebook rules.txt").err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("r.docx", "x", "plain text"), ("r.txt", " \n", "empty"), ("r.txt", "x" * 20_001, "Shorten")],
    ids=["docx", "empty", "long"],
)
def test_a_codebook_that_cannot_be_used_is_refused(stance, scripted, name, content, message):
    Path(name).write_text(content)
    Path("posts.csv").write_text("text\na")
    assert message in stance(f"{LABEL} --target tax --codebook {name}").err


def test_a_model_with_no_prompt_says_that_it_cannot_read_the_codebook(stance):
    Path("r.txt").write_text(RULES)
    Path("posts.csv").write_text("text\na")
    done = stance(
        "label posts.csv --target t --model tfidf --train demo --codebook r.txt --output o.csv"
    )
    assert "codebook goes only to the coders' sheet" in done.err


@pytest.mark.parametrize(("others", "warns"), [(0, True), (2, True), (3, False)])
def test_nearly_one_label_is_pointed_out(others, warns, recwarn):
    frame = pd.DataFrame(
        {"text": [f"{'for' if n < others else 'neutral'}, {n}" for n in range(40)]}
    )
    lm_eval_stance.label(frame, target="tax", model=ScriptedLM(statement))
    assert any("Nearly every label is neutral" in str(each.message) for each in recwarn) == warns
