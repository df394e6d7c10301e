"""An estimate is right or is not given, however its group lies across the strata and in time."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

from lm_eval_stance import StanceError, label, regress, sample, shares
from lm_eval_stance.estimation.output import figures
from tests.estimation.conftest import WORDS
from tests.support import ScriptedLM, statement


def perfectly_labelled(frame, **options):
    frame["text"] = [f"{WORDS[each]}, says post {n}" for n, each in enumerate(frame.truth)]
    return label(frame, model=ScriptedLM(statement), **options or {"target": "tax"})


def filled(labelled, *rows, **options):
    sheet = sample(labelled, *rows, **options)
    return sheet.assign(stance=labelled.truth.to_numpy()[sheet["row"] - 1])


@pytest.fixture(scope="module")
def press():
    """Half of the verified posts are in a small stratum, and half in one that is thinly drawn."""
    truth = ["neutral"] * 40 + ["disagree"] * 40 + ["agree", "disagree", "neutral", "agree"] * 2480
    frame = pd.DataFrame({"truth": truth, "source": "public", "verified": "no"})
    frame.loc[:39, "source"], frame.loc[:79, "verified"] = "press", "yes"
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index % 90, "D")
    return perfectly_labelled(frame)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dropped", [[], ["source"]])
def test_a_group_whose_checked_rows_miss_half_of_it_gets_no_number(press, seed, dropped):
    sheet, posts = filled(press, strata="source", seed=seed), press.drop(columns=dropped)
    table = shares(posts, sheet, by="verified")
    assert list(table.estimate.isna()) == [False] * 3 + [True] * 3 and table.checked[3] >= 30
    assert table.differences.empty
    trends = shares(posts, sheet, by=["verified", "day:week"]).trends
    assert set(trends.verified) == {"all rows", "no"}
    with pytest.raises(StanceError, match=r"Too few checked rows: verified\[T.yes\] rests on"):
        regress(posts, sheet, "disagree ~ verified", family="linear")


def test_a_small_stratum_keeps_its_own_share(press):
    table = shares(press, filled(press, strata="source"), by="source")
    assert list(table.estimate[:3]) == [0, 0, 1] and table.low[2] > 0.9


@pytest.mark.parametrize("strays", [1, 3, 6])
def test_an_interval_allows_for_a_few_posts_that_no_checked_row_is_like(press, strays):
    posts = press.assign(verified=np.where(press.index < 40 + strays, "yes", "no"))
    for seed in range(4):
        sheet = filled(posts, 700, strata="source", seed=seed)
        found = shares(posts, sheet, by="verified").iloc[4]
        assert not found.high < strays / (40 + strays)
        assert strays > 1 or found.estimate >= 0


@pytest.mark.parametrize("seed", range(6))
def test_shares_add_up_to_one_and_changes_to_nothing(survey, fill, seed):
    table = shares(survey, fill(sample(survey, 120, strata="party", seed=seed)), by="party")
    assert list(table.groupby("party").estimate.sum()) == pytest.approx([1, 1])
    assert (table.low <= table.estimate).all() and (table.estimate <= table.high).all()
    trends = shares(survey, fill(sample(survey, 90, seed=seed)), by="created:month").trends
    assert [table.differences.estimate.sum(), trends.estimate.sum()] == pytest.approx([0, 0])


@pytest.mark.parametrize("stray", ["1970-01-01", "2023-06-01", "2031-05-05"])
def test_stray_dates_move_no_trend_and_are_not_drawn(survey, fill, stray, tmp_path, monkeypatch):
    sheet, is_stray = fill(sample(survey, 200)), survey.index < 3
    without = shares(survey.assign(created=survey.created.mask(is_stray)), sheet, by="created:week")
    posts = survey.assign(created=survey.created.mask(is_stray, pd.Timestamp(stray)))
    with pytest.warns(UserWarning, match="left out of trends and figures: 3"):
        table = shares(posts, sheet, by="created:week")
    pd.testing.assert_frame_equal(table.trends, without.trends)
    drawn, draw = [], figures._broken_at_gaps
    monkeypatch.setattr(
        figures, "_broken_at_gaps", lambda own: drawn.extend(own.index) or draw(own)
    )
    with rc_context({"svg.fonttype": "none"}):
        table.save(tmp_path / "s.svg")
    assert {each.year for each in drawn} == {2024} and "leave out 3" in " ".join(
        table.methods.split()
    )
    assert "far from the rest" in (tmp_path / "s.svg").read_text()


def test_no_line_is_drawn_between_two_waves():
    days = pd.to_datetime(["2020-01-01", "2020-01-08", "2020-01-15", "2024-01-01", "2024-01-08"])
    found = figures._broken_at_gaps(pd.DataFrame({"estimate": 0.5}, index=days))
    assert list(found.estimate.isna()) == [False] * 3 + [True] + [False] * 2


@pytest.mark.parametrize(("targets", "by"), [(2, []), (8, []), (20, []), (8, ["party"])])
def test_a_default_draw_gives_every_default_share(targets, by):
    rng = np.random.default_rng(0)
    topics = (targets * rng.random(3000) ** 2).astype(int)
    frame = pd.DataFrame({"truth": rng.choice(list(WORDS), 3000), "topic": topics.astype(str)})
    posts = perfectly_labelled(frame.assign(party=frame.index % 2), target_column="topic")
    table = shares(posts, filled(posts, strata=by), by=by)
    assert len(table) == 3 * targets * 2 ** len(by) and table.estimate.notna().all()
    with pytest.warns(UserWarning, match="Some targets have under the 30 rows"):
        sample(posts, 50)


@pytest.mark.parametrize("options", [{"seed": -1}, {"seed": 1.5}, {"rows": 0}, {"rows": "9"}])
def test_python_refuses_a_draw_that_could_not_be_read_back(survey, options):
    with pytest.raises(StanceError, match="whole number"):
        sample(survey, **options)


def test_python_shows_what_the_command_says_of_an_edit_or_a_sheet(survey, fill):
    sheet = fill(sample(survey, 100))
    with pytest.warns(UserWarning, match="was edited, counted as the model labelled them"):
        shares(survey.assign(stance=survey.truth), sheet)
    with pytest.warns(UserWarning, match="last 20 rows of the draw have no stance"):
        shares(survey, sheet.assign(stance=sheet.stance[:80]))
    with pytest.warns(UserWarning, match="takes --rows 60"):
        sample(survey, 20, strata="party")
    with pytest.warns(UserWarning, match="needs 696 rows"):
        sample(survey, margin=3)


def test_a_rows_number_may_be_shown_in_scientific_form(survey, fill):
    sheet = fill(sample(survey, 100))
    for mark in ".,":
        shown = sheet.assign(row=[f"{each:.3E}".replace(".", mark) for each in sheet["row"]])
        pd.testing.assert_frame_equal(shares(survey, shown), shares(survey, sheet))


def test_names_in_chinese_are_drawn_or_refused_and_never_boxes(
    survey, fill, tmp_path, monkeypatch, recwarn
):
    from lm_eval_stance.core import figure_style

    posts = survey.assign(party=survey.party.map({"left": "左派", "right": "右派"}))
    table = shares(posts, fill(sample(survey, 100)), by="party")
    style, lacking = figure_style.style_for("左派")
    assert lacking or len(style["font.family"]) == 2
    monkeypatch.setattr(figure_style.font_manager, "findSystemFonts", list)
    figure_style._fonts.cache_clear()
    with pytest.raises(StanceError, match="No font on this machine has 右左派"):
        table.save(tmp_path / "s.png")
    table.save(tmp_path / "s.svg")
    figure_style._fonts.cache_clear()
    assert re.search("<text[^>]*>左派", (tmp_path / "s.svg").read_text())
