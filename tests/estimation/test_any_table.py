"""Estimates from columns that another tool made, and from a replication file."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lm_eval_stance import StanceError, read_table, regress, sample, shares

FIGURES = ["naive", "estimate", "low", "high"]
COLUMNS = {"predicted": "gpt", "human": "coder", "chance": "equal"}
pytestmark = pytest.mark.filterwarnings("ignore::lm_eval_stance.StanceWarning")


@pytest.fixture(scope="module")
def table(survey, fill):
    """The survey as someone else would hold it, with the rows of our simple draw coded."""
    drawn = survey.index.isin(sample(survey, 300)["row"] - 1)
    found = survey[["party", "age", "author"]].assign(
        gpt=survey.stance, coder=survey.truth.where(drawn)
    )
    found.attrs = {}
    return found


def test_columns_give_what_a_labelled_file_and_its_sheet_give(survey, fill, table):
    sheet = fill(sample(survey, 300))
    for job, options in (
        (shares, {"by": "party"}),
        (regress, {"formula": "disagree ~ party + age"}),
    ):
        found = job(table, **COLUMNS, **options)
        pd.testing.assert_frame_equal(found, job(survey, sheet, **options))
        assert "our own statement, which the software could not check" in " ".join(
            found.methods.split()
        )


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl", "dta"])
def test_any_format_and_spelling_gives_the_same(stance, table, ending):
    spelt = table.assign(
        gpt=table.gpt.replace({"agree": "FAVOR"}), coder=table.coder.fillna("NA").str.title()
    )
    {
        "csv": lambda path: spelt.to_csv(path, sep=";", index=False),
        "jsonl": lambda path: spelt.to_json(path, lines=True, orient="records"),
        "xlsx": spelt.to_excel,
        "parquet": spelt.to_parquet,
        "dta": spelt.to_stata,
    }[ending](f"t.{ending}")
    done = stance(f"shares t.{ending} --predicted GPT --human coder --chance equal --output s.csv")
    assert done.code == 0
    np.testing.assert_allclose(pd.read_csv("s.csv")[FIGURES], shares(table, **COLUMNS)[FIGURES])


def test_it_is_ppi_pythons_where_the_unlabelled_rows_are_many(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate  # slow

    rng, rows = np.random.default_rng(0), 200_000
    truth = rng.random(rows) < 0.35
    said = truth ^ (rng.random(rows) < 0.15)
    frame = pd.DataFrame(
        {"gpt": 1 * said, "coder": np.where(np.arange(rows) < 3000, truth, np.nan)}
    )
    found = shares(frame, **COLUMNS).set_index("stance").loc["1"]
    given = 1.0 * truth[:3000], 1.0 * said[:3000], 1.0 * said[3000:]
    assert found.estimate == pytest.approx(ppi_mean_pointestimate(*given)[0], abs=1e-4)
    assert [found.low, found.high] == pytest.approx(
        np.ravel(ppi_mean_ci(*given, alpha=0.05)), abs=4e-4
    )


def test_with_no_model_a_row_is_worth_one(table):
    found = shares(table, human="coder", chance="equal")
    assert list(found.worth) == pytest.approx([300] * 3, abs=2) and found.naive.isna().all()
    assert (shares(table, **COLUMNS).worth > 450).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"chance": None}, "Say how the coded rows were drawn"),
        ({}, {"human": "gpt"}, "holds a model's labels"),
        ({"p": 2000 / 300}, {"chance": "p"}, "If it has weights"),
        ({"p": 0.5}, {"chance": "p"}, "stand for 600 rows, and the table has 2,000"),
        (
            {"p": lambda t: np.where(t.coder.isna() & (t.age > 75), 0, 0.15)},
            {"chance": "p"},
            "had no chance",
        ),
        ({"p": 1}, {"chance": "p"}, "is 1 in 1,700 rows that were not coded"),
        ({"gpt": lambda t: t.gpt.mask(t.index == 3, "ERROR")}, {}, "never gave: 'error'"),
        ({"coder": lambda t: t.coder.mask(t.index == 3, "not sure")}, {}, "unsure of row 4"),
        ({"coder": lambda t: t.coder.mask(t.index == 3, "disagre")}, {}, "unknown: 'disagre'"),
        (
            {
                "coder": lambda t: t.gpt.where(
                    (t.gpt == "neutral") & (t.index < 900) | (t.index < 90)
                )
            },
            {},
            "not as --chance says",
        ),
        ({}, {"where": "coder != 'neutral'"}, "holds labels"),
        ({"on": lambda t: 1 * (t.coder != "neutral")}, {"where": "on == 1"}, "no longer a random"),
    ],
)
def test_a_table_that_cannot_give_a_right_number_is_refused(table, change, options, message):
    with pytest.raises(StanceError, match=message):
        shares(table.assign(**change), **COLUMNS | options)


@pytest.mark.parametrize(
    ("ending", "command"),
    [
        ("csv", "shares --by party created:month"),
        ("xlsx", "shares --where 'age > 30' --ignore neutral --unit author"),
        ("parquet", "regress --formula 'disagree ~ party + age' --cluster author --weight age"),
    ],
)
def test_a_replication_file_gives_the_same_figures_and_no_post(
    stance, survey, fill, ending, command
):
    posts = survey.loc[:, :"likes"].assign(id=10**18 + survey.index)
    posts.loc[::5, ["text", "truth"]] = posts.loc[
        survey.index[::5] % 35, ["text", "truth"]
    ].to_numpy()
    posts.to_csv("posts.csv", index=False)
    for name, model in (("a", "tfidf"), ("b", "majority")):
        stance(f"label posts.csv --target tax --model {model} --train demo --output {name}.csv")
    sheet = sample("a.csv", 400, strata="party")
    sheet.assign(stance=posts.truth.to_numpy()[sheet["row"] - 1]).to_csv("sheet.csv", index=False)
    job, options = command.split(" ", 1)
    done = stance(
        f"{job} a.csv b.csv --checked sheet.csv {options} --output first.csv --replication "
        f"r.{ending}"
    )
    stored = read_table(f"r.{ending}", "stance_row")
    again = stored.stance_command[0]
    assert again in done.out and "says post" not in stored.to_csv()
    assert set(map(int, stored["id"])) <= set(posts["id"])
    assert stance(f"{shlex.join(shlex.split(again)[1:])} --output again.csv").code == 0
    for name in (path.name for path in Path().glob("first*.csv") if "models" not in path.name):
        first, second = (
            pd.read_csv(each).drop(columns="model", errors="ignore")
            for each in (name, name.replace("first", "again"))
        )
        pd.testing.assert_frame_equal(first, second)
