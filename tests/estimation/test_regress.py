import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from lm_eval_stance import StanceError, label, regress, sample, shares
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.stats import fitting as regression
from lm_eval_stance.estimation.stats.checked import Checked
from lm_eval_stance.estimation.variables.columns import as_variable
from tests.support import ScriptedLM, statement


def as_people_have_it(survey):
    indicators = {stance: 1 * (survey.truth == stance) for stance in STANCES}
    return survey.assign(stance=survey.truth, months=survey.created.dt.month - 1, **indicators)


@pytest.fixture(scope="module")
def sheet(survey, fill):
    return fill(sample(survey, 400, strata="party"))


@pytest.mark.parametrize("cluster", [None, "author"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("disagree ~ party + age + month(created)", None),
        ("disagree ~ party * age", "linear"),
        ("I(agree - disagree) ~ party + np.log(age)", None),
        ("likes ~ stance + age", None),
        ("I(1 * (likes > 1)) ~ agree + party", None),
        ("disagree ~ center(age) + I(age ** 2)", None),
        ("likes ~ disagree + center(disagree):age", None),
    ],
)
def test_with_every_row_checked_it_is_statsmodels(survey, fill, formula, family, cluster):
    everything = fill(sample(survey, len(survey)))
    found = regress(survey, everything, formula, cluster=cluster, family=family).set_index("term")
    is_logistic = not family and formula.startswith(("disagree", "I(1"))
    options = {"cov_type": "HC0" if is_logistic else "HC1"}
    if cluster:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(survey.author)[0]}}
    theirs = formula.replace("month(created)", "months")
    if is_logistic:
        fit = smf.logit(theirs, as_people_have_it(survey)).fit(disp=0, **options)
    else:
        fit = smf.ols(theirs, as_people_have_it(survey)).fit(**options)
    expected = pd.concat([fit.params, fit.bse, fit.conf_int(), fit.pvalues], axis=1)
    expected = expected.rename({"months": "month(created)"}).loc[found.index]
    assert list(found) == ["naive", "estimate", "se", "low", "high", "p"]
    np.testing.assert_allclose(found.iloc[:, 1:], expected, rtol=1e-6, atol=1e-9)


def test_the_correction_finds_the_gap_that_the_naive_fit_misses(survey, sheet):
    found = regress(survey, sheet, "disagree ~ party").set_index("term").loc["party[T.right]"]
    truth = smf.logit("disagree ~ party", as_people_have_it(survey)).fit(disp=0).params.iloc[1]
    naive = smf.logit("I(1 * (stance == 'disagree')) ~ party", survey).fit(disp=0).params.iloc[1]
    assert found.naive == pytest.approx(naive) and naive < 0 < found.low < truth < found.high


@pytest.mark.parametrize("family", ["logistic", "linear"])
def test_on_simple_draws_it_is_close_to_ppi_python(survey, fill, family, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling would take longer than it saves
    gaps, widths = np.mean([beside_ppi(survey, fill, family, seed) for seed in range(8)], 0)
    assert (gaps < 0.5).all() and widths == pytest.approx([1] * 3, abs=0.12)


def beside_ppi(survey, fill, family, seed):
    """For each term, the gap in standard errors, and our width over theirs."""
    import ppi_py  # slow

    drawn = fill(sample(survey, 400, seed=seed))
    found = regress(survey, drawn, "neutral ~ party + age", family=family)
    matrix = np.column_stack([np.ones(len(survey)), survey.party == "right", survey.age / 50])
    people, model = (1.0 * (survey[each] == "neutral").to_numpy() for each in ("truth", "stance"))
    own = survey.stance_row.isin(drawn["row"]).to_numpy()
    interval = ppi_py.ppi_logistic_ci if family == "logistic" else ppi_py.ppi_ols_ci
    ends = interval(matrix[own], people[own], model[own], matrix[~own], model[~own], alpha=0.05)
    low, high = np.array(ends) / [1, 1, 50]
    return abs(found.estimate - (low + high) / 2) / found.se, (found.high - found.low) / (
        high - low
    )


@pytest.mark.parametrize("accuracy", [0.85, 0.97])
def test_a_small_groups_interval_covers_though_its_checked_rows_show_few_errors(accuracy):
    rng, covered, count = np.random.default_rng(0), [], 10_000
    outcomes = [np.zeros(count), np.zeros(count), np.ones(count)]
    for _ in range(300):
        matrix = np.column_stack([np.ones(count), rng.random(count) < 0.12])
        gold = np.where(
            rng.logistic(size=count) < matrix @ [-0.8, -1.4], 2, rng.integers(2, size=count)
        )
        labels = np.where(rng.random(count) > accuracy, rng.integers(3, size=count), gold)
        drawn = Checked(np.arange(200), gold[:200], np.full(count, count / 200), np.zeros(200, int))
        with suppress(regression.NoSolution):
            design = regression.Design([matrix] * 3, outcomes, np.ones(count), "logistic")
            fit = regression.corrected_fit(design, [np.eye(3)[labels]], drawn)
            covered.append(fit.low[1] <= -1.4 <= fit.high[1])
    assert len(covered) > 250 and np.mean(covered) > 0.93


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("disagree ~ prty", {}, "no column 'prty'"),
        ("likes ~ party", {}, "must name agree"),
        ("party + age", {}, "must have the form"),
        ("disagree ~ (party", {}, "Cannot read the formula"),
        ("stance ~ party", {}, "one number"),
        ("agree ~ stance_word", {}, "model's own answer"),
        ("disagree ~ author", {}, "--cluster author"),
        ("disagree ~ created", {}, r"month\(created\)"),
        ("disagree ~ C(age)", {}, "Too few checked rows: 62 terms need 620"),
        ("disagree ~ I(age > 78)", {}, "Too few checked rows: . say anything"),
        ("disagree ~ age + I(age * 2)", {}, "repeats other terms"),
        ("disagree ~ np.log(age - 18)", {}, "infinite"),
        ("disagree ~ C(party, levels=['left'])", {}, "leave out 'right'"),
        ("likes ~ C(stance, levels=['agree', 'disagree'])", {}, "leave out 'neutral'"),
        ("likes ~ center(disagree):age", {}, "other posts' stances"),
        ("likes ~ I(agree - agree.mean())", {}, "other posts' stances"),
        ("disagree ~ C(np.digitize(likes, [-2.2, 1]))", {}, "the others of C.* are compared with"),
        ("disagree ~ truth", {}, "Separation: .* truth"),
        ("likes ~ agree", {"family": "logistic"}, "0 or 1"),
        ("disagree ~ age", {"cluster": "party"}, "too few to cluster by"),
        ("disagree ~ age", {"target": "guns"}, "No post has the target"),
    ],
)
def test_what_cannot_be_estimated_gives_no_number(survey, sheet, formula, options, message):
    with pytest.raises(StanceError, match=message):
        regress(survey, sheet, formula, **options)


def test_too_few_checked_rows_give_no_number(survey, fill):
    with pytest.raises(StanceError, match="2 terms need 30, not 29"):
        regress(survey, fill(sample(survey, 29)), "disagree ~ age")


def test_variables_as_people_save_them_give_the_clean_fit(survey, sheet):
    kept = survey.index % 10 != 0
    clean = survey.assign(age=survey.age.where(kept) / 2)
    with pytest.warns(UserWarning, match="lack a variable of the formula, left out: 200"):
        expected = regress(clean, sheet, "disagree ~ party + age + month(created)")
        saved = clean.assign(
            user=[{"age": str(each).replace(".", ",").replace("nan", "NA")} for each in clean.age],
            party=clean.party.where(survey.index < 50, clean.party.str.upper() + " "),
            created=clean.created.dt.strftime("%d/%m/%Y"),
        )
        found = regress(saved, sheet, "Disagree ~ party + user.age + month(created)")
    np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:])
    for value, message in (("twenty", "mostly numbers"), ("1,234", "could be 1234 or 1.234")):
        with pytest.raises(StanceError, match=message):
            regress(
                survey.assign(age=survey.age.astype(str).where(kept, value)), sheet, "agree ~ age"
            )


@pytest.mark.parametrize(
    "texts",
    [
        ["1234.5", "987", "12"],
        ["1,234.5", "987", "12"],
        ["1.234,5", "987", "12"],
        ["1 234,5", "987", "12,0"],
        ["1'234.5", "987", "12"],
    ],
)
def test_numbers_however_they_are_spelt(texts):
    assert list(as_variable(np.array(texts, object), "n")) == [1234.5, 987, 12]


def test_a_point_that_may_part_thousands_is_not_guessed():
    with pytest.raises(StanceError, match=r"could be 1234 or 1\.234"):
        as_variable(np.array(["1.234", "987"], object), "n")
    assert list(as_variable(np.array(["1.234", "2"], object), "n")) == [1.234, 2]


@pytest.mark.parametrize("with_point", ["0.125", "12.3456", "2.5", "-0.250"])
def test_decimal_commas_beside_decimal_points_are_refused(with_point):
    with pytest.raises(StanceError, match="both commas and points"):
        as_variable(np.array(["1,5", with_point, "2.125"], object), "n")
    assert list(as_variable(np.array(["1,5", "2.125"], object), "n")) == [1.5, 2125]


def test_rival_targets_are_not_pooled_and_a_posts_rows_are_one_cluster(survey):
    frame = survey.loc[:299, :"likes"]
    labelled = label(frame, target=["tax", "guns"], model=ScriptedLM(statement))
    sheet = sample(labelled, 600)
    sheet["stance"] = frame.truth.to_numpy()[(sheet["row"] - 1) // 2]
    with pytest.raises(StanceError, match="do not add up"):
        regress(labelled, sheet, "agree ~ age")
    one = regress(labelled, sheet, "agree ~ age", target="Guns").set_index("term")
    both = regress(labelled, sheet, "agree ~ age + stance_target").set_index("term")
    assert both.se["age"] == pytest.approx(one.se["age"], rel=0.01)  # the copy adds nothing


def test_the_command_prints_and_writes_what_python_gives(stance, survey_file, survey, sheet):
    sheet.to_excel("sheet.xlsx", index=False)
    command = "regress out.csv --checked sheet.xlsx --formula 'disagree ~ party + age'"
    outputs = "fit.csv fit.xlsx fit.md fit.tex fit.png fit.svg fit.pdf"
    done = stance(f"{command} --cluster author --methods --output {outputs}")
    expected = regress(survey, sheet, "disagree ~ party + age", cluster="author")
    for found in (pd.read_csv("fit.csv"), pd.read_excel("fit.xlsx")):
        pd.testing.assert_frame_equal(found, pd.DataFrame(expected))
    figures = [f"{expected[name][1]:.3f}" for name in ("naive", "estimate", "se")]
    for text in (done.out, Path("fit.md").read_text(), Path("fit.tex").read_text()):
        assert re.search(
            r"party(\[T.right\]|: right)" + "".join(f"[ |&]+{each}" for each in figures), text
        )
    assert re.search(r"party: right(?s:.*)N +& 2,000(?s:.*)Checked rows +& 400", text)
    starts = [Path(f"fit.{ending}").read_bytes()[:5] for ending in ("png", "svg", "pdf")]
    assert starts == [b"\x89PNG\r", b"<?xml", b"%PDF-"]
    said = " ".join(done.out.split())
    assert "clustered by author (250 clusters)" in said and "arXiv:2306.04746" in said
    assert "already exists" in stance(f"{command} --output fit.md").err
    for source in ("out.csv", "sheet.xlsx"):
        assert "never overwritten" in stance(f"{command} --output {source} --overwrite").err


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("age + I(age^2)", "age + I(age ** 2)"),
        ("I(age^12 / 1e22)", "I((1.0 * age) ** 12 / 1e22)"),
        ("scale(age)", "standardize(age, ddof=1)"),
        ("poly(age, 2)", "age + I(age ** 2)"),
        ("bs(age, df=4)", "bs(age, df=4)"),
        ("scale", "age"),
        ("Q('my age') + C(party, contr.sum)", "age + party"),
    ],
)
def test_a_formula_as_in_r_or_patsy_fits_the_same_model(survey, fill, ours, theirs):
    posts = survey.assign(**{"scale": survey.age, "my age": survey.age})
    found = regress(posts, fill(sample(survey, len(survey))), f"disagree ~ {ours}")
    fit = smf.logit(f"disagree ~ {theirs}", as_people_have_it(survey)).fit(disp=0, cov_type="HC0")
    last = fit.tvalues.index[-1 if "party" not in theirs else 1]
    assert len(found) == len(fit.params)
    assert abs(found.estimate / found.se).iloc[-1] == pytest.approx(abs(fit.tvalues[last]), 1e-5)


@pytest.mark.parametrize("rounded", ["{:.5E}".format, float, lambda n: str(round(n, -13))])
def test_ids_that_a_spreadsheet_has_rounded_are_refused(survey, sheet, rounded):
    ids = 1234559422486984248 + survey.author.str[1:].astype(int) * 10**12
    assert "250 clusters" in regress(
        survey.assign(id=ids), sheet, "agree ~ age", cluster="id"
    ).methods.replace("\n", " ")
    posts = survey.assign(id=ids.map(rounded))
    for run in (
        lambda: regress(posts, sheet, "agree ~ age", cluster="id"),
        lambda: regress(posts, sheet, "agree ~ C(id)"),
        lambda: shares(posts, sheet, by="id"),
    ):
        with pytest.raises(StanceError, match="spreadsheet has rounded"):
            run()


@pytest.mark.parametrize(
    ("values", "is_a_name"),
    [
        (["EU", "SA", ""], True),
        (["EMEA", "LATAM"], True),
        (["Europe", "Asia", ""], True),
        (["left", "right"], False),
        (["M", "F"], False),
        (["1", "2", ""], False),
        (["TRUE", "FALSE", ""], False),
        (["Mar 3, 2024", ""], False),
    ],
)
def test_na_is_a_region_only_where_it_cannot_be_rs_missing_value(values, is_a_name):
    assert as_variable(np.array(["NA", *values], object), "n").notna()[0] == is_a_name
