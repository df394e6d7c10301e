"""Which posts count, and for how much: conditions, classes, weights, authors and copies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from lm_eval_stance import StanceError, coders, label, regress, sample, shares
from lm_eval_stance.estimation.output.estimation import readable_term
from tests.estimation.conftest import WORDS
from tests.support import ScriptedLM, statement

pytestmark = pytest.mark.filterwarnings("ignore::lm_eval_stance.StanceWarning")


@pytest.fixture(scope="module")
def posts(survey):
    """The survey, with off-topic posts, weights and a count."""
    rng = np.random.default_rng(1)
    return survey.assign(
        truth=survey.truth.mask(rng.random(2000) < 0.25, "irrelevant"),
        shown=np.round(rng.lognormal(1, 1.3, 2000)),
        replies=rng.poisson(np.where(survey.truth == "agree", 900, 300)),
        city=rng.choice(["New York", "Oslo", None], 2000),
        blue=rng.random(2000) < 0.5,
    )


def filled(posts, *rows, **options):
    sheet = sample(posts, *rows, **options)
    return sheet.assign(stance=posts.set_index("stance_row").truth[sheet["row"]].to_numpy())


@pytest.fixture(scope="module")
def census(posts):
    return filled(posts, 2000)


@pytest.fixture(scope="module")
def sheet(posts):
    return filled(posts, 400)


def counted(posts, options, within=()):
    counts = posts.shown if options.get("weight") else 1.0
    if options.get("unit"):
        counts = counts / posts.groupby(["author", *within]).age.transform("size")
    return posts.assign(count=counts).query(f"truth not in {options.get('ignore', [])}")


WAYS = [{}, {"ignore": ["irrelevant"]}, {"weight": "shown"}, {"unit": "author"}]
WAYS.append({"ignore": ["irrelevant", "neutral"], "weight": "shown", "unit": "author"})


@pytest.mark.parametrize("options", WAYS)
def test_with_every_row_coded_shares_and_trends_are_pandas_own(posts, census, options):
    kept = posts.query("age >= 30").assign(month=lambda own: own.created.dt.month)
    found = shares(posts, census, by="party", where="age >= 30", **options)
    totals = counted(kept, options, ["party"]).groupby(["party", "truth"])["count"].sum()
    expected = (totals / totals.groupby("party").transform("sum")).to_dict()
    assert found.set_index(["party", "stance"]).estimate.to_dict() == pytest.approx(expected)
    assert (found.low == found.high).all()
    trend = shares(posts, census, by="created:month", where="age >= 30", **options).trends.iloc[0]
    own = counted(kept, options, ["month"])
    slope = np.polyfit(own.month, own.truth == "agree", 1, w=own["count"] ** 0.5)[0]
    assert trend.estimate == pytest.approx(slope)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize("family", ["logistic", "linear", "poisson"])
def test_with_every_row_coded_a_regression_is_statsmodels(posts, census, options, family):
    posts = posts.assign(shown=posts.shown + 1)
    formula = "replies ~ agree + age" if family == "poisson" else "agree ~ party + age"
    found = regress(posts, census, formula, family=family, **options)
    own = counted(posts, options).assign(agree=lambda own: 1 * (own.truth == "agree"))
    errors = {"cov_type": "HC1" if family == "linear" else "HC0"}
    if options.get("unit"):
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(own.author)[0]}}
    kind = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
    model = (
        smf.wls(formula, own, weights=own["count"])
        if family == "linear"
        else smf.glm(formula, own, family=kind, var_weights=own["count"])
    )
    fit = model.fit(**errors)
    np.testing.assert_allclose(found[["estimate", "se"]].T, [fit.params, fit.bse], rtol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("age>=40 & party=left", "age >= 40 and party == 'left'"),
        ("30 < Age <= 60 | !(party == 'Left')", "30 < age <= 60 or party != 'left'"),
        ("city %in% c('new york', 'Oslo')", "city.notna()"),
        ("city != 'Oslo'", "city == 'New York'"),
        ("not city == 'Oslo'", "city == 'New York'"),
        ("`city` == ''", "city.isna()"),
        ("created >= 2024-03-02", "created >= '2024-03-02'"),
        ("created <= '2024-03' and year(created) == 2024", "created < '2024-04-01'"),
        ("blue and likes > -1", "blue and likes > -1"),
        ("blue == FALSE", "not blue"),
        ("shown > age or age not in [20, 21]", "shown > age or age not in [20, 21]"),
    ],
)
def test_a_condition_gives_what_the_filtered_file_does(posts, sheet, ours, theirs):
    pd.testing.assert_frame_equal(
        shares(posts, sheet, where=ours), shares(posts.query(theirs), sheet)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "party == 'lfet'"}, "cannot be compared with 'lfet'"),
        ({"where": "year >= 2024"}, "no column 'year'"),
        ({"where": "created > 2023"}, r"or year\(created\)"),
        ({"where": "age > 200"}, "No post"),
        ({"where": "age >"}, "Cannot read --where"),
        ({"where": "__import__('os').getpid() > 0"}, "Cannot use"),
        ({"where": "stance != 'neutral'"}, "give --ignore"),
        ({"ignore": "irelevant"}, "No row is 'irelevant'"),
        ({"weight": "likes"}, "blank or below 0"),
        ({"weight": "party"}, "column of numbers"),
    ],
)
def test_a_slip_is_refused(posts, sheet, options, message):
    with pytest.raises(StanceError, match=message):
        shares(posts, sheet, **options)


def test_an_own_class_has_a_share_and_a_regression_unless_it_is_ignored(posts, sheet):
    spelt = sheet.assign(stance=sheet.stance.replace({"irrelevant": "Off-topic"}))
    with pytest.warns(UserWarning, match="count as ones of their own: 'off topic'"):
        found = shares(posts, spelt).iloc[3]
    assert found.stance == "off topic" and found.low < 0.25 < found.high
    assert len(regress(posts, sheet, "irrelevant ~ party")) == 2
    assert len(regress(posts, sheet, "replies ~ stance", ignore="irrelevant")) == 3
    unrelated = sheet.assign(stance=sheet.stance.replace({"irrelevant": "unrelated"}))
    expected = shares(posts, sheet, ignore="irrelevant")
    pd.testing.assert_frame_equal(shares(posts, unrelated, ignore="Unrelated"), expected)
    assert shares(posts, unrelated).estimate[2] > expected.estimate[2] + 0.1


@pytest.mark.parametrize(
    "typed", ["agre", "nuetral", "Dis", "yes", "2", "mostly agree", "agree?", "irrelevent"]
)
def test_what_may_be_a_misspelt_class_is_refused(posts, sheet, typed):
    with pytest.raises(StanceError, match="meaning is unknown"):
        shares(posts, sheet.assign(stance=sheet.stance.mask(sheet.index == 5, typed)))


def test_other_words_for_the_sides_are_not_taken_for_new_classes(posts, sheet):
    with pytest.raises(StanceError, match="unknown: 'dagegen'"):
        shares(posts, sheet.assign(stance=sheet.stance.replace({"disagree": "dagegen"})))


def test_an_unsure_answer_is_settled_first(posts, sheet):
    unsure = sheet.stance.mask(sheet.index == 5, "Not sure")
    both = sheet.drop(columns="stance").assign(ana=unsure, ben=sheet.stance)
    for given in (sheet.assign(stance=unsure), both):
        with pytest.raises(StanceError, match=f"row {sheet['row'][5]}.*settled"):
            shares(posts, given)
    disputed = coders(both)
    assert list(disputed.frame["row"]) == [sheet["row"][5]]
    settled = disputed.frame.assign(settled=sheet.stance[5])
    pd.testing.assert_frame_equal(shares(posts, [both, settled]), shares(posts, sheet))


def test_a_draw_by_weight_narrows_a_weighted_interval(posts, sheet):
    plain, drawn = (
        shares(posts, each, weight="shown") for each in (sheet, filled(posts, 400, weight="shown"))
    )
    assert ((drawn.high - drawn.low) < 0.7 * (plain.high - plain.low)).all()
    more = sample(posts, 600, extend=sheet, weight="shown")
    assert list(more["row"][:400]) == list(sheet["row"])


@pytest.fixture(scope="module")
def viral():
    """Half of the rows are copies of two posts, which the model gets wrong."""
    truth = ["agree", "disagree", "neutral", "agree"] * 250
    frame = pd.DataFrame(
        {"truth": truth, "text": [f"{WORDS[t]}, {n}" for n, t in enumerate(truth)]}
    )
    copies = pd.DataFrame({"truth": "disagree", "text": ["for, a", "for, b"] * 500})
    frame = pd.concat([frame, copies]).sample(frac=1, random_state=0, ignore_index=True)
    return label(frame, target="tax", model=ScriptedLM(statement))


def test_a_repeated_post_is_coded_once_and_serves_every_copy(viral):
    sheet = filled(viral, 100)
    assert len(sheet) == sheet.text.nunique() == 100 and {"for, a", "for, b"} <= set(sheet.text)
    for posts in (viral, viral[500:]):  # which has lost the rows that the sheet names
        found, truth = shares(posts, sheet).iloc[1], (posts.truth == "disagree").mean()
        assert found.low < truth < found.high < found.low + 0.12 and found.checked <= 100
    assert shares(viral, filled(viral, 1002)).estimate[1] == pytest.approx(0.625)


def test_several_models_are_set_side_by_side_and_used_together(posts, sheet, tmp_path):
    rng, frame = np.random.default_rng(2), posts.loc[:, :"likes"]
    said = frame.truth.where(frame.truth != "irrelevant", "neutral").mask(
        rng.random(2000) < 0.2, "agree"
    )
    words = dict(zip(frame.text, said.map(WORDS), strict=True))
    other = label(frame, target="tax", model=ScriptedLM(lambda prompt: words[statement(prompt)]))
    for job, options in ((shares, {"by": "party"}), (regress, {"formula": "disagree ~ party"})):
        both, alone = job([posts, other], sheet, **options), job(other, sheet, **options)
        first = job(posts, sheet, **options)
        own = both.models.query("model == 'frame 2'").drop(columns="model").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, pd.DataFrame(alone))
        assert (both.high - both.low).mean() < (first.high - first.low).mean()
        assert "all together" in str(both) and set(both.quality.model) == {"frame 1", "frame 2"}
        both.save(tmp_path / f"{job.__name__}.svg")
        assert "frame 2" in Path(tmp_path, f"{job.__name__}.models.svg").read_text()
    with pytest.raises(StanceError, match="does not hold the posts"):
        shares([posts, label(frame[1:], target="tax", model=ScriptedLM())], sheet)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("C(party, Treatment('a:b'))[T.10:30]:np.log(age)", "party: 10:30 \u00d7 log(age)"),
        ("C(month(created))[T.3]", "month(created): 3"),
        ("I(age ** 2)", "age^2"),
    ],
)
def test_a_papers_table_has_terms_in_words(term, words):
    assert readable_term(term) == words
