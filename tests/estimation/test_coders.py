import re

import krippendorff
import numpy as np
import pandas as pd
import pytest

from lm_eval_stance import StanceError, sample, shares
from lm_eval_stance.api.estimates import read_codings
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.sheets.agreement import Agreement
from lm_eval_stance.estimation.stats.agreement import alpha_of


def alpha_in(sheet):
    return Agreement.of(read_codings(sheet, None).lines.values()).stances


def reference_alpha(columns):
    codes = [[np.nan if pd.isna(each) else hash(each) % 10**6 for each in c] for c in columns]
    return krippendorff.alpha(codes, level_of_measurement="nominal")


@pytest.mark.parametrize("seed", range(8))
def test_alpha_is_the_krippendorff_packages_with_any_coders_and_gaps(seed):
    rng = np.random.default_rng(seed)
    truth, frame = (
        rng.choice(STANCES, 60),
        pd.DataFrame({"text": [f"p{n}" for n in range(60)]}),
    )
    for coder in range(rng.integers(2, 7)):
        said = np.where(rng.random(60) < 0.3, rng.choice(STANCES, 60), truth).astype(object)
        frame[f"c{coder}"] = np.where(rng.random(60) < 0.2, None, said)
    found = alpha_in(frame)
    assert found.value == pytest.approx(reference_alpha(frame.iloc[:, 1:].T.to_numpy()))
    assert found.low < found.value < found.high


def test_alphas_interval_covers():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        truth = rng.integers(3, size=(150, 1))
        said = np.where(rng.random((150, 2)) < 0.2, rng.integers(3, size=(150, 2)), truth)
        found = alpha_of(np.eye(3, dtype=int)[said].sum(1))
        covered.append(found.low <= 0.8**2 <= found.high)
    assert 0.9 < np.mean(covered) < 0.99


def test_alpha_on_gwsds_eight_coders(real_data, stance):
    (path,) = (real_data / "gwsd").glob("*.tsv")
    workers = pd.read_csv(path, sep="\t")
    workers = workers[~workers.sentence.map(post_key).duplicated()].filter(like="worker_")
    expected = reference_alpha(workers.T.to_numpy())
    assert alpha_in(path).value == pytest.approx(expected)
    printed = stance(f"coders {path}").out
    assert printed.startswith("8 coders") and f"alpha is {expected:.3f}" in printed


@pytest.fixture
def sheets(survey, fill, survey_file):
    """The second coder takes the first ten neutral posts for agreement."""
    first = fill(sample(survey, 100, strata="party"))
    slips = first.index[first.stance == "neutral"][:10]
    second = first.assign(stance=first.stance.mask(first.index.isin(slips), "FAVOR"))
    first.to_excel("first.xlsx", index=False)
    second.sort_values("row").to_csv("second.csv", sep=";", index=False)
    return first, second, sorted(first.row[slips])


def test_two_sheets_are_compared_settled_and_then_used(stance, sheets, survey):
    first, second, disputed = sheets
    printed = stance("coders first.xlsx second.csv --output settle.xlsx").out
    alpha = reference_alpha([first.stance, second.stance.replace("FAVOR", "agree")])
    assert f"alpha is {alpha:.3f}" in printed
    assert re.search(r"second .* 90% +agree for neutral \(10\)", printed)
    settle = pd.read_excel("settle.xlsx")
    assert list(settle) == ["row", "target", "text", "first", "second", "settled", "draw"]
    assert sorted(settle.row) == disputed
    assert "already exists" in stance("coders first.xlsx second.csv --output first.xlsx").err

    both = "shares out.csv --checked first.xlsx second.csv"
    assert f"no majority on row {', '.join(map(str, disputed))}." in stance(both).err
    settle.assign(settled=["neutral"] * 9 + [None]).to_excel("settle.xlsx", index=False)
    assert f"no majority on row {settle.row[9]}." in stance(f"{both} settle.xlsx").err
    settle.assign(settled="neutral").to_excel("settle.xlsx", index=False)
    assert "coders' own sheets too" in stance("shares out.csv --checked settle.xlsx").err
    done = stance(f"{both} --checked settle.xlsx --output s.csv --methods")
    pd.testing.assert_frame_equal(pd.read_csv("s.csv"), pd.DataFrame(shares(survey, first)))
    said = " ".join(done.out.split())
    assert f"was {alpha:.2f} (" in said and "10 that were settled" in said


def test_one_sheet_with_a_column_a_coder_goes_by_the_majority_or_the_settled_label(sheets, survey):
    first, second, _ = sheets
    wide = first.assign(
        stance=None, a=second.stance, b=first.stance, c=first.stance[:70], notes="none"
    )
    wide["c"] = wide.c.mask(wide.a != wide.b, wide.b)
    pd.testing.assert_frame_equal(shares(survey, wide), shares(survey, first))
    pd.testing.assert_frame_equal(shares(survey, wide, coders="A"), shares(survey, second))
    settled = wide.assign(settled=wide.a.where(wide.a != wide.b))
    pd.testing.assert_frame_equal(shares(survey, settled), shares(survey, second))


def test_a_coders_own_sheet_still_votes_once_it_has_a_settled_column(sheets, survey):
    first, second, _ = sheets
    with pytest.raises(StanceError, match="no majority"):
        shares(survey, [first.assign(settled=None), second])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("coders first.xlsx", "labels of 1 coder"),
        ("coders first.xlsx first.xlsx", "given twice"),
        ("coders first.xlsx blank.csv", "blank.csv is empty"),
        ("coders first.xlsx typo.csv", "unknown: 'agre'"),
        ("coders first.xlsx moved.csv", "not the same post"),
        ("coders first.xlsx second.csv --coders ann", "no column 'ann'"),
        ("shares out.csv --checked first.xlsx other.csv", "different draws"),
    ],
)
def test_a_mistake_is_one_line(stance, sheets, survey, fill, command, message):
    first = sheets[0]
    first.assign(stance=None).to_csv("blank.csv", index=False)
    first.assign(stance=first.stance.mask(first.index == 3, "agre")).to_csv("typo.csv", index=False)
    first.assign(text=sorted(first.text)).to_csv("moved.csv", index=False)
    fill(sample(survey, 50, seed=1)).to_csv("other.csv", index=False)
    done = stance(command)
    assert done.code == 1 and message in done.err and len(done.err.splitlines()) == 1


def extended(survey, fill, sheet):
    more = sample(survey, 160, extend=sheet)
    return more.assign(stance=more.stance.fillna(fill(more).stance))


@pytest.mark.parametrize(
    "given",
    [
        "first.xlsx second.csv more.csv",
        "more.csv second.csv first.xlsx",
        "first.xlsx second.csv copy.csv",
    ],
)
def test_a_sheet_that_extends_or_copies_another_is_no_third_coder(
    stance, sheets, survey, fill, given
):
    extended(survey, fill, sheets[0]).to_csv("more.csv", index=False)
    sheets[0].to_csv("copy.csv", index=False)
    alpha = re.search(r"alpha is .*", stance("coders first.xlsx second.csv").out)[0]
    printed = stance(f"coders {given}").out
    assert alpha in printed and "2 coders" in printed and "100 answers of" in printed
    assert "no majority" in stance(f"shares out.csv --checked {given}").err


def test_an_extended_sheet_that_was_edited_or_handed_out_is_asked_about(
    stance, sheets, survey, fill
):
    more = extended(survey, fill, sheets[0])
    more.to_csv("more.csv", index=False)
    turned = more.stance.map(dict(zip(STANCES, (*STANCES[1:], STANCES[0]), strict=True)))
    more.assign(stance=more.stance.mask(more.index < 3, turned)).to_csv("edited.csv", index=False)
    is_slip = (more.index >= 100) & (more.index % 5 == 0)
    more.assign(stance=more.stance.mask(is_slip, turned)).to_csv("also.csv", index=False)
    for pair in ("first.xlsx edited.csv", "more.csv also.csv"):
        assert f"--coders {pair}" in stance(f"coders {pair}").err
        assert "alpha is" in stance(f"coders {pair} --coders {pair}").out
    assert "and 60 rows that two or more" in stance("coders first.xlsx more.csv also.csv").out


def test_batches_are_not_counted_as_people(sheets, survey):
    first, second, _ = sheets
    batches = [first[:50], first[50:]]
    assert "One coder labelled each row" in " ".join(shares(survey, batches).methods.split())
    settled = second.assign(settled=first.stance)
    assert "Up to 2 coders" in " ".join(
        shares(
            survey, [*batches, settled], coders=["sheet 1", "sheet 2", "sheet 3"]
        ).methods.split()
    )


CODES = {"agree": 1, "disagree": 2, "neutral": 3}
IN_CODES = "1=agree,2=disagree,3=neutral"


@pytest.mark.parametrize("name", ["confidence", "coder1_confidence", "Remarks", "area"])
def test_a_column_that_is_no_coders_is_not_read_as_one(sheets, survey, name):
    first = sheets[0]
    other = np.resize(["north", "south"] if name == "area" else [1, 2, 3], len(first))
    coded = first.assign(stance=first.stance.map(CODES), **{name: other})
    table = shares(survey, coded, label_map=IN_CODES)
    pd.testing.assert_frame_equal(table, shares(survey, first))
    assert "Read as coders' labels: stance." in table.summary()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("sure", lambda s: s.index % 3 + 1),
        ("Bo", lambda s: s.stance.str[0].str.upper()),
        ("Bo", lambda s: s.stance.map({"agree": "+", "disagree": "-", "neutral": "="})),
        ("second coder", lambda s: np.resize(["x", "y"], len(s))),
        ("final", lambda s: s.stance),
        ("gpt4", lambda s: s.stance),
        ("problems", lambda s: "none"),
    ],
)
def test_a_column_in_doubt_is_asked_about(sheets, survey, name, column):
    first = sheets[0]
    wide = first.assign(**{name: column})
    with pytest.raises(StanceError, match=f"column '{name}' .* --coders"):
        shares(survey, wide, label_map=IN_CODES)
    found = shares(survey, wide, label_map=IN_CODES, coders="stance")
    pd.testing.assert_frame_equal(found, shares(survey, first))


def test_alpha_is_given_in_the_classes_that_people_used(stance):
    rng, scale = np.random.default_rng(0), ["very pro", "pro", "con", "very con"]
    first = rng.integers(4, size=80)
    second = np.where(rng.random(80) < 0.4, first ^ 1, first)
    frame = pd.DataFrame(
        {"text": range(80), "a": np.take(scale, first), "b": np.take(scale, second)}
    )
    frame.to_csv("s.csv", index=False)
    printed = stance("coders s.csv --label-map 'very pro=agree,very con=disagree'").out
    assert f"alpha is {reference_alpha([frame.a, frame.b]):.3f}" in printed
    assert "4 classes that they used. As stances, it is 1.000" in printed
    frame.assign(a=np.where(first < 2, "A", "D"), b=np.where(first < 2, "pro", "con")).to_csv(
        "s.csv", index=False
    )
    assert "alpha is 1.000" in stance("coders s.csv --label-map A=agree,D=disagree").out


def test_a_post_that_was_drawn_many_times_counts_once_in_alpha(stance, sheets):
    first, second, _ = sheets
    frame = pd.DataFrame({"text": first.text, "a": first.stance, "b": second.stance})
    pd.concat([frame, *[frame[-1:]] * 85]).to_csv("s.csv", index=False)
    alpha = reference_alpha([first.stance, second.stance.replace("FAVOR", "agree")])
    printed = stance("coders s.csv").out
    assert f"alpha is {alpha:.3f}" in printed and "100 distinct posts" in printed


@pytest.mark.parametrize("tool", ["Label Studio", "MTurk"])
def test_a_row_for_each_answer_is_read_as_its_coders(stance, sheets, survey, tool):
    first, second, _ = sheets
    answers = [each.assign(annotator=n) for n, each in enumerate((first, second, first), 1)]
    long = pd.concat(answers).sort_values("row").assign(lead_time=1.5, id=lambda s: s["row"])
    if tool == "MTurk":
        names = {name: f"Input.{name}" for name in ("row", "target", "text", "draw")}
        long = long.rename(columns=names | {"annotator": "WorkerId", "stance": "Answer.side"})
    long.to_csv("long.csv", index=False)
    pd.testing.assert_frame_equal(shares(survey, "long.csv"), shares(survey, first))
    columns = [first.stance, second.stance.replace("FAVOR", "agree"), first.stance]
    printed = stance("coders long.csv").out
    assert printed.startswith("3 coders") and f"is {reference_alpha(columns):.3f}" in printed
    if tool == "Label Studio":
        assert len(sample(survey, 120, extend=long)) == 320


@pytest.mark.parametrize("spell", [lambda s: [s], lambda s: f"['{s}']", lambda s: {"choices": [s]}])
def test_a_label_in_a_list_is_that_label(sheets, survey, spell):
    first = sheets[0]
    listed = first.assign(stance=None, label=first.stance.map(spell))
    pd.testing.assert_frame_equal(shares(survey, listed), shares(survey, first))
    listed["label"] = [["for", "against"], *listed.label[1:]]
    with pytest.raises(StanceError, match="meaning is unknown"):
        shares(survey, listed)
