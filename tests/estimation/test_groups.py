"""Shares by group and by date, with their differences and trends."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix, precision_recall_fscore_support

from lm_eval_stance import StanceError, read_table, sample, shares
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.variables.dates import periods_of

TIDY = ["stance", "rows", "checked", "naive", "estimate", "low", "high", "worth"]


@pytest.fixture(scope="module")
def sheet(survey, fill):
    return fill(sample(survey, 400, strata="party"))


def test_a_gap_that_the_model_reverses_is_found(survey, sheet):
    table = shares(survey, sheet, by="party")
    assert list(table) == ["party", *TIDY] and len(table) == 6
    gap = table.differences.set_index("stance").loc["disagree"]
    truth, naive = (
        (survey[name] == "disagree").groupby(survey.party).mean().diff()["right"]
        for name in ("truth", "stance")
    )
    assert (gap.group, gap.versus, gap.naive) == ("right", "left", pytest.approx(naive))
    assert naive < 0 < gap.low < truth < gap.high


def test_with_every_row_checked_the_tables_are_pandas_own(survey, fill):
    table = shares(survey, fill(sample(survey, len(survey))), by=["party", "created:month"])
    months = survey.created.dt.strftime("%Y-%m")
    expected = pd.crosstab([survey.party, months], survey.truth, normalize="index").stack()
    assert list(table) == ["party", "created", *TIDY]
    assert list(zip(table.party, table.created, table.stance, strict=True)) == list(expected.index)
    np.testing.assert_allclose(table[["estimate", "low", "high"]].T, [expected] * 3)
    gaps = table.differences.query("created != 'all rows'").estimate
    np.testing.assert_allclose(gaps, expected["right"] - expected["left"])
    for row in table.trends.itertuples():
        own = survey if row.party == "all rows" else survey[survey.party == row.party]
        slope = np.polyfit(own.created.dt.month, own.truth == row.stance, 1)[0]
        assert row.estimate == pytest.approx(slope)
    assert len(table.trends) == 9


def test_the_models_scores_are_weighted_by_the_draw(survey, sheet):
    rows = survey.iloc[sheet["row"] - 1]
    weights = (survey.party.value_counts() / rows.party.value_counts())[rows.party].to_numpy()
    pair, table = (rows.truth, rows.stance), shares(survey, sheet)
    found = table.confusion.set_index("people")
    matrix = confusion_matrix(*pair, sample_weight=weights, normalize="all")
    precision, recall, f1, _ = precision_recall_fscore_support(*pair, sample_weight=weights)
    np.testing.assert_allclose(found.iloc[:, :3], matrix)
    np.testing.assert_allclose(found[["precision", "recall"]].T, [precision, recall])
    kappa = cohen_kappa_score(*pair, sample_weight=weights)
    assert list(table.quality.loc[0, ["macro_f1", "kappa"]]) == pytest.approx([f1.mean(), kappa])
    assert abs(kappa - cohen_kappa_score(*pair)) > 0.02


SPELLINGS = [
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S+00:00", "%Y/%m/%d", "%Y%m%d"),
    *("%a %b %d %H:%M:%S +0000 %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d %B %Y", "%b %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M", "%d-%b-%y", "%B %d, %Y %I:%M %p"),
    lambda moment: str(int(moment.timestamp())),
    lambda moment: str(moment.timestamp()),
    lambda moment: str(int(moment.timestamp() * 1000)),
    lambda moment: str((moment - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
    lambda moment: moment.tz_localize("UTC").tz_convert("-08:00").isoformat(),
    *(
        lambda moment, form=form, hours=hours: (moment + pd.Timedelta(hours=hours)).strftime(form)
        for form, hours in {
            "%b %d, %Y %H:%M GMT-8": -8,
            "%a %b %d %Y %H:%M:%S GMT-0700 (Pacific Daylight Time)": -7,
            "%Y-%m-%d %H:%M UTC-03:30": -3.5,
            "%Y-%m-%d %H:%M:%S EST": -5,
            "%a %b %d %H:%M:%S PDT %Y": -7,
            "%m/%d/%Y %H:%M -0800": -8,
            "%d/%m/%Y, %I:%M %p PST": -8,
        }.items()
    ),
]


def spelt(moments, spellings):
    return np.array(
        [
            spelling(moment) if callable(spelling) else moment.strftime(spelling)
            for moment, spelling in zip(moments, spellings * len(moments), strict=False)
        ],
        object,
    )


@pytest.mark.parametrize("spellings", [*([each] for each in SPELLINGS), SPELLINGS[:10]])
@settings(derandomize=True, max_examples=4, deadline=None)
@given(hours=st.lists(st.integers(0, 50_000), max_size=20))
def test_dates_however_they_are_spelt(spellings, hours):
    moments = [pd.Timestamp("2011-03-25 00:30")] * 10
    moments += [pd.Timestamp("2008-01-01 00:30") + pd.Timedelta(hours=each) for each in hours]
    texts = np.append(spelt(moments, spellings), "")
    mondays = [each - pd.Timedelta(days=each.weekday()) for each in moments]
    for period, form in {
        "day": "%Y-%m-%d",
        "week": "%Y-%m-%d",
        "month": "%Y-%m",
        "year": "%Y",
    }.items():
        expected = [each.strftime(form) for each in (mondays if period == "week" else moments)]
        assert list(periods_of(texts, period, "d", None).names) == [*expected, ""]


@pytest.mark.parametrize(
    ("texts", "period", "message"),
    [
        (["03/04/2024", "05/06/2024"], "month", "--dates day-first"),
        (["13/04/2024", "04/13/2024"], "day", "--dates day-first"),
        (["2024-01-05", "soon"], "month", "'soon'"),
        (["2024-01-05", "March"], "month", "'March'"),
        (["2024-01-05", "March 5"], "month", "'March 5'"),
        (["2024-01-05", "March 5 12:30"], "month", "'March 5 12:30'"),
        (["2024-01-05", "2024-02-31"], "month", "'2024-02-31'"),
        (["2024-01-05 10:00 CST"], "month", "zones as"),
        (["25/01/2024 10:00 IST"], "month", "zones as"),
        (["2024-13-01"], "month", "'2024-13-01'"),
        (["23400"], "year", "'23400'"),
        ([f"24-03-{day:02}" for day in range(1, 9)], "month", "year first"),
        (["2024-01"], "week", "does not say the week"),
        (["2024"], "month", "does not say the month"),
        (["31", "45"], "year", "'31'"),
    ],
)
def test_a_date_in_doubt_is_not_guessed(texts, period, message):
    with pytest.raises(StanceError, match=message):
        periods_of(np.array(texts, object), period, "d", None)


def test_an_order_settles_short_dates_and_a_gap_keeps_its_length():
    texts = np.array(["03/04/2024", "05/07/2024"], object)
    assert list(periods_of(texts, "month", "d", "day-first").places) == [0, 3]
    assert list(periods_of(texts, "month", "d", "month-first").places) == [0, 2]
    assert list(periods_of(texts, "year", "d", None).names) == ["2024"] * 2


def test_the_command_writes_what_python_gives(stance, survey_file, survey, sheet):
    sheet.to_csv("sheet.csv", index=False)
    done = stance(
        "shares out.csv --checked sheet.csv --by party created:month --output s.csv s.xlsx"
    )
    table = shares(read_table("out.csv"), "sheet.csv", by=["party", "created:month"])
    book = pd.read_excel("s.xlsx", sheet_name=None)
    for name in ("differences", "trends", "confusion"):
        for found in (pd.read_csv(f"s.{name}.csv"), book[name]):
            pd.testing.assert_frame_equal(found, getattr(table, name), check_dtype=False)
    pd.testing.assert_frame_equal(pd.read_csv("s.csv"), pd.DataFrame(table))
    assert Path("s.methods.txt").read_text() == table.methods + "\n" and "Newcombe" not in done.out
    said = " ".join(table.methods.split())
    for fact in ('2,000 posts toward "tax"', "400, stratified by party", "Newcombe, R. G."):
        assert fact in said
    assert type(table.head()) is pd.DataFrame and len(pd.concat([table, table])) == 2 * len(table)


@pytest.mark.parametrize("by", [[], ["party"], ["created:month"], ["party", "created:week"]])
@pytest.mark.parametrize("is_checked", [True, False])
def test_a_figure_names_its_groups_and_what_it_shows(
    survey, sheet, tmp_path, by, is_checked, recwarn
):
    from matplotlib import rc_context

    table = shares(survey, sheet if is_checked else None, by=by)
    assert any("UNCORRECTED" in str(each.message) for each in recwarn) != is_checked
    with rc_context({"svg.fonttype": "none"}):
        table.save(tmp_path / "s.svg")
    drawn = (tmp_path / "s.svg").read_text()
    assert all(each in drawn for each in (*STANCES, "share of posts", "uncorrected"))
    assert ("95%" in drawn, ">right<" in drawn) == (is_checked, "party" in by)
    assert ("straight-line" in drawn) == (is_checked and "created:week" in by)


def test_a_groups_name_stays_text_in_every_output(survey, sheet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"left": "=cmd|$\\frac{$", "right": "[x] 50% & <b>_a_</b>"}
    table = shares(survey.assign(party=survey.party.map(names)), sheet, by="party")
    for ending in ("csv", "xlsx", "md", "tex", "png"):
        table.save(f"s.{ending}")
    assert (
        "'=cmd" in Path("s.csv").read_text() and pd.read_excel("s.xlsx").party[0] == names["left"]
    )
    assert r"=cmd\|\$\\frac{\$" in Path("s.md").read_text()
    assert r"\<b\>\_a\_" in Path("s.md").read_text()
    written = Path("s.tex").read_text().replace(r"\allowbreak{}", "")
    assert r"=cmd\textbar{}\$\textbackslash{}frac\{\$" in written
    assert r"[x] 50\% \& " in written


def test_a_frame_that_lost_its_record_is_refused(survey, sheet):
    with pytest.raises(StanceError, match="no record of how"):
        shares(pd.DataFrame(survey.to_dict()), sheet)
