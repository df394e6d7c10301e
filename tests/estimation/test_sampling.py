import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_stance import StanceError, sample, shares
from lm_eval_stance.estimation.sheets.draws import stratified


def parties(survey, sheet):
    return survey.party.iloc[sheet["row"] - 1].value_counts()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(sizes=st.lists(st.integers(1, 200), min_size=1, max_size=5), count=st.integers(1, 400))
def test_a_stratified_draw_is_each_stratums_first_rows_and_extends_a_smaller_one(sizes, count):
    strata, order = (
        np.repeat(range(len(sizes)), sizes),
        np.random.default_rng(0).permutation(sum(sizes)),
    )
    drawn, more = (stratified(order, strata, np.sqrt(sizes), n) for n in (count, count + 50))
    assert len(set(drawn)) == min(count, sum(sizes)) and list(more[: len(drawn)]) == list(drawn)
    assert list(stratified(order, strata, np.sqrt(sizes), count + 50, drawn.tolist())) == list(more)
    for stratum, size in enumerate(sizes):
        own = drawn[strata[drawn] == stratum]
        assert list(own) == list(order[strata[order] == stratum][: len(own)])
        assert len(own) >= min(size, 30, count // len(sizes))


def test_strata_give_a_small_group_enough_rows_and_weights_undo_it(survey, fill):
    assert parties(survey, sample(survey, 150))["right"] < 30
    sheet = fill(sample(survey, 150, strata="Party"))
    counts = parties(survey, sheet)
    assert counts["right"] >= 30
    useless = survey.assign(stance_p_agree=0)
    useless.attrs = {"stance": survey.attrs["stance"] | {"seen_posts": {"complete": False}}}
    with pytest.warns(UserWarning, match="people's labels alone"):
        found = shares(useless, sheet).set_index("stance").estimate["disagree"]
    means = (sheet.stance == "disagree").groupby(survey.party.to_numpy()[sheet["row"] - 1]).mean()
    assert found == pytest.approx((means * survey.party.value_counts(normalize=True)).sum())


def test_a_stratified_sheet_outlives_its_column_and_any_sorting(survey, fill):
    sheet = fill(sample(survey, 200, strata=["party", "stance"]))
    expected = shares(survey, sheet)
    found = shares(survey.drop(columns="party").iloc[::-1], sheet.sort_values("text"))
    pd.testing.assert_frame_equal(found, expected)
    stopped = shares(survey, sheet.assign(stance=sheet.stance[:120]))
    pd.testing.assert_frame_equal(stopped, shares(survey, sheet[:120]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.drop(index=7), "drawn and then removed"),
        (lambda s: s.assign(stance=s.stance.mask(s.index == 7)), "no stance for row"),
        (lambda s: s.assign(draw=s.draw[0]), "draw column has changed"),
        (lambda s: s.assign(draw=sorted(s.draw)), "draw column has changed"),
        (lambda s: s.assign(draw=s.draw.str.replace("-of", "-of1")), "draw column has changed"),
        (lambda s: s.assign(draw=s.draw.str.replace("v2", "v4")), "later release"),
        (lambda s: s[:3], "under two answers"),
    ],
)
def test_a_stratified_sheet_that_is_not_the_draw_is_refused(survey, fill, change, message):
    with pytest.raises(StanceError, match=message):
        shares(survey, change(fill(sample(survey, 100, strata="party"))))


@pytest.mark.parametrize("ending", ["xlsx", "csv", "parquet"])
@pytest.mark.parametrize(
    ("first", "then"), [("", ""), ("--strata party", ""), ("", "--strata party"), ("--seed 3", "")]
)
def test_extending_keeps_the_answers_and_notes(
    stance, survey_file, survey, fill, first, then, ending
):
    stance(f"sample out.csv --rows 80 {first} --output a.xlsx")
    old = fill(pd.read_excel("a.xlsx")).assign(notes=lambda s: "=" + s.row.astype(str))
    old.assign(notes=old.notes.str[1:] + "x").sort_values("row").to_csv(
        "old.csv", sep=";", index=False
    )
    assert (
        stance(f"sample out.csv --rows 200 --extend old.csv {then} --output new.{ending}").code == 0
    )
    new = getattr(pd, {"xlsx": "read_excel"}.get(ending, f"read_{ending}"))(f"new.{ending}")
    assert len(new) == 200 and list(new.row[:80]) == list(old.row) and new.stance[80:].isna().all()
    assert list(new.stance[:80]) == list(old.stance) and new.notes[0] == f"{old.row[0]}x"
    assert (parties(survey, new)["right"] > 45) == ("strata" in first + then)
    assert shares(survey, fill(new)).checked[0] == 200
    with pytest.warns(UserWarning, match="repeats 80 answers of sheet 1"):
        assert shares(survey, [old, fill(new)]).checked[0] == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--extend a.csv --rows 300 --strata created:month", "other strata"),
        ("--extend a.csv --rows 50", "already has 100"),
        ("--extend a.csv --rows 300 --seed 1", "--seed 0"),
        ("--strata author", "over 200 groups"),
        ("--strata age --rows 100", "too few for 62 strata"),
        ("--strata created:hour", "period must be"),
        ("--margin 0.03", "percentage points"),
    ],
)
def test_a_mistake_writes_nothing(stance, survey_file, options, message, tmp_path):
    stance("sample out.csv --rows 100 --strata party --output a.csv")
    done = stance(f"sample out.csv {options} --output b.csv")
    assert done.code == 1 and message in done.err and not (tmp_path / "b.csv").exists()


def test_a_margin_takes_the_textbooks_rows_and_fewer_once_the_model_is_known(
    stance, survey_file, survey, fill
):
    def needed(options):
        found = re.search(r"needs ([\d,]+) rows", stance(f"sample out.csv {options}").out)
        return int(found[1].replace(",", ""))

    assert needed("--margin 3") == 696  # 1,067 / (1 + 1,067 / 2,000)
    fill(sample(survey, 150)).to_csv("pilot.csv", index=False)
    rows = needed("--margin 3 --extend pilot.csv --output more.csv")
    assert 200 < rows == len(pd.read_csv("more.csv")) < 500
    found = shares(survey, fill(pd.read_csv("more.csv")))
    assert (found.high - found.low).max() / 2 == pytest.approx(0.03, abs=0.004)
    by_party = shares(survey, fill(sample(survey, margin=8, strata="party")), by="party")
    assert ((by_party.high - by_party.low) / 2 < 0.08).all()
