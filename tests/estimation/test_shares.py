import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from lm_eval_stance import read_table
from lm_eval_stance.core.errors import StanceError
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
    said = sheet["text"].map(biased)
    assert f"]  {cohen_kappa_score(sheet['stance'], said):.3f}" in printed
    f1 = f1_score(sheet["stance"], said, labels=["agree", "disagree", "neutral"], average="macro")
    assert f" {f1:.3f} [" in printed


def test_without_a_sheet_the_count_is_marked(stance, sheet):
    printed = stance("shares out.csv").out
    assert "UNCORRECTED" in printed and "interval" not in printed


def test_a_sheet_may_be_sorted_respelt_and_saved_another_way(stance, sheet):
    clean = shares(stance, sheet, "--methods").out
    spelt = sheet["stance"].map({"agree": "FAVOR", "disagree": " Against", "neutral": "0"})
    changed = sheet.assign(stance=spelt, notes="x").sort_values("row").rename(columns=str.title)
    changed.to_csv("filled.csv", sep=";", encoding="cp1252", index=False)
    assert "unknown: '0'" in stance("shares out.csv --checked filled.csv").err
    printed = stance("shares out.csv --checked filled.csv --label-map 0=neutral --methods").out
    assert table_of(printed) == table_of(clean) and "read as 0=neutral" in " ".join(printed.split())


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
    pd.read_csv("out.csv")[["text"]][5:].to_csv("others.csv", index=False)
    stance("label others.csv --target t --model majority --train demo --output out.csv --overwrite")
    assert "other posts" in shares(stance, sheet).err


def test_a_sheet_finished_only_from_the_top_is_a_smaller_draw(stance, sheet):
    stance("sample out.csv --rows 80 --output fewer.xlsx")
    fewer = pd.read_excel("fewer.xlsx").assign(stance=sheet["stance"])
    stopped = shares(stance, sheet.assign(stance=sheet["stance"][:80])).out
    assert table_of(stopped) == table_of(shares(stance, fewer).out) and "last 120 rows" in stopped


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
    assert results["results"]["stance_custom_fsp"]["macro_f1,none"] == 1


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


def table_of(printed):
    return re.split("\n\n(?:Rows|The last)", printed)[0]


def test_correcting_the_labelled_file_by_hand_changes_no_estimate(stance, sheet):
    clean, labelled = shares(stance, sheet).out, read_table("out.csv")
    labelled.loc[sheet["row"] - 1, "stance"] = list(sheet["stance"])
    labelled.to_csv("out.csv", index=False)
    printed = shares(stance, sheet).out
    assert table_of(printed) == table_of(clean)
    assert f"labelled them: {(sheet['text'].map(biased) != sheet['stance']).sum()}." in printed


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "encoding": "cp1252", "errors": "replace"}, {"encoding": "utf-16"}]
)
def test_sorting_and_saving_the_labelled_file_in_a_spreadsheet_is_no_edit(
    stance, scripted, options
):
    respelt = {"007": "7", "1/2": "02-Jan", "1e5": "1.00E+05", "true": "TRUE"}
    texts = [*respelt, "@you 我反对", "税", *(f"post {n} 😀" for n in range(60))]
    pd.DataFrame({"text": texts}).to_csv("posts.csv", index=False)
    scripted.reply = lambda prompt: "for" if len(statement(prompt)) % 2 else "against"
    stance("label posts.csv --target tax --backend scripted --model m --output out.csv")
    stance("sample out.csv --rows 64 --output check.xlsx")
    filled = pd.read_excel("check.xlsx", dtype=str).assign(stance=["agree", "neutral"] * 32)
    clean = shares(stance, filled).out
    saved = pd.read_csv("out.csv", dtype=str).replace({"text": respelt}).sort_values("stance")
    saved.assign(notes="mine").to_csv("out.csv", index=False, **options)
    assert "corrected share" in clean and shares(stance, filled).out == clean


def test_rows_added_to_the_labelled_file_are_refused(stance, sheet):
    labelled = pd.read_csv("out.csv")
    pd.concat([labelled, labelled[:1]]).to_csv("out.csv", index=False)
    assert "repeated or unknown stance_row" in stance("shares out.csv").err


def label_rivals(stance, scripted, targets):
    rows = [
        (f"{'for' if (t % 2) == (party == 'left') else 'against'}, {n}", f"T{t}", party, n % 2)
        for t in range(targets)
        for party in ("left", "right")
        for n in range(4)
    ]
    pd.DataFrame(rows, columns=["text", "who", "party", "old"]).to_csv("posts.csv", index=False)
    scripted.reply = statement
    stance("label posts.csv --target-column Who --backend scripted --model m --output out.csv")


@pytest.mark.parametrize("by", ["", "--by party", "--by party --by WHO", "--by party --by old"])
@pytest.mark.parametrize("targets", [2, 20])
def test_no_share_pools_rival_targets(stance, scripted, by, targets):
    label_rivals(stance, scripted, targets)
    lines = stance(f"shares out.csv {by}").out.partition("\n\n")[0].splitlines()[2:]
    assert {line.split()[0] for line in lines} == {f"T{t}" for t in range(targets)}
    on_the_left = [line for line in lines if re.match(r"T[01] +left .* agree", line)]
    expected = {"--by party --by old": ["0.0%", "100.0%"] + ["0.0%"] * 2 + ["100.0%"] * 2, "": []}
    assert [line.split()[-1] for line in on_the_left] == expected.get(by, ["0.0%", "100.0%"])


def test_many_targets_are_parted_only_on_request(stance, scripted):
    label_rivals(stance, scripted, 21)
    assert "over 20 targets" in stance("shares out.csv").out
    assert "T20" in stance("shares out.csv --by who").out


def test_no_table_of_an_earlier_run_stays_beside_a_new_one(stance):
    stance("data example .")
    label = "label posts.csv --target 'the congestion charge' --model tfidf --train demo"
    stance(f"{label} --output labelled.csv")
    shares = "shares labelled.csv --output out.csv --overwrite"
    assert stance(f"{shares} --checked first.xlsx --by area created:month").code == 0
    beside = list(Path().glob("out.*.csv"))
    assert len(beside) == 4 and stance(shares).code == 0
    assert all(len(path.read_text().splitlines()) <= 1 for path in beside)
