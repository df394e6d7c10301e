import re

import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from lm_eval_stance.errors import StanceError
from tests.support import ScriptedLM, evaluate, samples, statement

ROWS = 600


def truth(text):
    return ["agree", "disagree", "disagree", "neutral"][int(text.split()[-1]) % 4]


def biased(text):
    """Takes every neutral post for disagreement, and cannot read some that agree."""
    return "eh" if int(text.split()[-1]) % 20 == 0 else truth(text).replace("neutral", "disagree")


@pytest.fixture
def sheet(stance, scripted):
    """A labelled file, and its sheet filled in."""
    texts = [*(f"@you café {n}" for n in range(ROWS)), ""]
    parties = ["left", "right", "Left ", "right"] * (ROWS // 4 - 5) + ["tiny"] * 21
    pd.DataFrame({"text": texts, "party": parties}).to_csv("posts.csv", index=False)
    scripted.reply = lambda prompt: biased(statement(prompt))
    stance("label posts.csv --target tax --backend scripted --model m --output out.csv")
    assert stance("sample out.csv --rows 200 --output check.xlsx").code == 0
    frame = pd.read_excel("check.xlsx")
    assert list(frame) == ["row", "target", "text", "stance", "draw"]
    assert frame["stance"].isna().all() and frame["row"].nunique() == 200
    return frame.assign(stance=frame["text"].map(truth))


def shares(stance, frame, options=""):
    frame.to_excel("filled.xlsx", index=False)
    return stance(f"shares out.csv --checked filled.xlsx {options}")


def percentages(text, group, stance_name):
    (line,) = re.findall(rf"^{group} +\d+ +{stance_name} .*", text, re.MULTILINE)
    return [float(each) for each in re.findall(r"([\d.]+)%", line)]


def test_the_correction_finds_the_true_shares_that_the_count_misses(stance, sheet):
    printed = shares(stance, sheet, "--by Party").out
    for name, true, count in (("agree", 25, 120), ("disagree", 50, 450), ("neutral", 25, 0)):
        naive, _, low, high = percentages(printed, "all rows", name)
        assert naive == pytest.approx(100 * count / 570, abs=0.06)
        assert low <= true <= high < low + 13
    _, _, low, high = percentages(printed, "left", "agree")
    assert low <= 50 <= high
    assert re.search(r"tiny +20 +agree .* too few checked", printed)
    assert "left out of everything: 1." in printed and "naive count: 30." in printed
    read = sheet[sheet["text"].map(biased) != "eh"]
    assert f"kappa {cohen_kappa_score(read['stance'], read['text'].map(biased)):.3f}" in printed


def test_without_a_sheet_the_count_is_marked(stance, sheet):
    printed = stance("shares out.csv").out
    assert "UNCORRECTED" in printed and "interval" not in printed


def test_a_sheet_may_be_sorted_respelt_and_saved_another_way(stance, sheet):
    clean = shares(stance, sheet).out
    spelt = sheet["stance"].map({"agree": "FAVOR", "disagree": " Against", "neutral": "0"})
    changed = sheet.assign(stance=spelt, notes="x").sort_values("row").rename(columns=str.title)
    changed.to_csv("filled.csv", sep=";", encoding="cp1252", index=False)
    assert "unknown: '0'" in stance("shares out.csv --checked filled.csv").err
    assert stance("shares out.csv --checked filled.csv --label-map 0=neutral").out == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s[s["stance"] != "neutral"], "no stance for row"),
        (lambda s: s.assign(stance=s["stance"].mask(s.index == 7)), "no stance for row"),
        (lambda s: pd.concat([s, s[:1]]), "twice"),
        (lambda s: s.assign(row=s["row"] + 1000), "not drawn"),
        (lambda s: s.assign(text=sorted(s["text"])), "its own post"),
        (lambda s: s.assign(stance=None), "Fill it in first"),
        (lambda s: s.assign(draw="x"), "not one sheet"),
        (lambda s: s.drop(columns="draw"), "no column 'draw'"),
    ],
)
def test_a_sheet_that_is_not_the_draw_is_refused(stance, sheet, change, message):
    done = shares(stance, change(sheet))
    assert done.code == 1 and message in done.err


def test_a_sheet_from_other_posts_is_refused(stance, sheet):
    pd.read_csv("out.csv")[:-5].to_csv("out.csv", index=False)
    assert "other posts" in shares(stance, sheet).err


def test_a_sheet_finished_only_from_the_top_is_a_smaller_draw(stance, sheet):
    stance("sample out.csv --rows 80 --output fewer.xlsx")
    fewer = pd.read_excel("fewer.xlsx").assign(stance=sheet["stance"])
    stopped = shares(stance, sheet.assign(stance=sheet["stance"][:80])).out
    assert stopped.startswith(shares(stance, fewer).out) and "last 120 rows" in stopped


def test_version_1_draws_the_same_rows_and_never_over_a_sheet(stance, sheet):
    assert (list(sheet["row"][:4]), sheet["draw"][0]) == (
        [61, 341, 547, 386],
        "v1-seed0-rows200-df5af6067d",
    )
    assert openpyxl.load_workbook("check.xlsx").active.data_validations.count == 1
    assert "already exists" in stance("sample out.csv --output check.xlsx").err


def test_a_models_labels_are_not_taken_for_gold(stance, sheet):
    with pytest.raises(StanceError, match="a model's labels"):
        evaluate(ScriptedLM(), "stance_custom_fsp", metadata={"stance_file": "out.csv"})
    stance("sample out.csv --output check.csv")
    pd.read_csv("check.csv").assign(stance=sheet["stance"]).to_csv("filled.csv", index=False)
    lm = ScriptedLM(lambda prompt: truth(statement(prompt)))
    results = evaluate(lm, "stance_custom_fsp", metadata={"stance_file": "filled.csv"})
    assert {row["text"] for row, _ in samples(results)} < set(sheet["text"])  # with no guards
    assert results["results"]["stance_custom_fsp"]["macro_f1,stance"] == 1


def test_posts_with_no_latin_letter_are_told_apart(stance, scripted):
    label = "label posts.csv --target tax --backend scripted --model m --output out.csv --overwrite"
    pd.DataFrame({"text": list("一二三")}).to_csv("posts.csv", index=False)
    stance(label)
    stance("sample out.csv --output check.xlsx")
    filled = pd.read_excel("check.xlsx").assign(stance="agree")
    assert "100.0% to 100.0%" in shares(stance, filled).out
    assert "its own post" in shares(stance, filled.assign(text="四")).err
    pd.DataFrame({"text": list("四五六")}).to_csv("posts.csv", index=False)
    stance(label)
    assert "other posts" in shares(stance, filled).err
