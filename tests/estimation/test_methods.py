"""What the methods paragraph and the notes say of a study is so."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from lm_eval_stance import label, regress, sample, shares
from tests.estimation.test_coders import reference_alpha
from tests.support import ScriptedLM, statement


def said(table):
    return " ".join(table.methods.split())


@pytest.mark.parametrize("lacking", [0, 100])
def test_it_speaks_of_the_rows_that_the_fit_used(survey, fill, lacking):
    posts = survey.loc[:, :"likes"].assign(topic=np.where(survey.party == "left", "tax", "guns"))
    posts = label(posts, target_column="topic", model=ScriptedLM(statement))
    posts["age"] = posts.age.mask(posts.index < lacking)
    sheet = fill(sample(posts, 900))
    other = sheet.stance.mask(sheet.index % 7 == 0, "neutral")
    both = sheet.assign(second=other, settled=sheet.stance.where(other != sheet.stance))
    fit = regress(posts, both, "agree ~ age", target="guns")
    used = posts[(posts.topic == "guns") & posts.age.notna()]
    own = sheet["row"].isin(used.stance_row)
    checked = used[used.stance_row.isin(sheet["row"])]
    for fact in (
        f'stance of {len(used)} posts toward "guns" as',
        f"2 coders labelled a simple random sample of {len(checked)}.",
        f"nominal data was {reference_alpha([sheet.stance[own], other[own]]):.2f} (",
        f"but for {both.settled[own].count()} that were settled",
        f"macro-F1 was {f1_score(checked.truth, checked.stance, average='macro'):.2f},",
    ):
        assert fact in said(fit)
    assert f"{len(used)} posts of which {len(checked)} were checked" in fit.summary()
    assert ("lacked one of its variables" in said(fit)) == bool(lacking)


@pytest.mark.parametrize(
    ("options", "fact"),
    [
        ("--gen-kwargs temperature=0.7,do_sample=true", "sampling at temperature 0.7"),
        ("--gen-kwargs top_p=0.5 --model-args dtype=float16", "dtype=float16,top_p=0.5"),
        ("--context-column parent", "given the post that each one replied to"),
        ("--wording mine.yaml", "our own wording (mine.yaml)"),
        ("--scheme fsp --demonstrations demo", "with labelled examples"),
        ("--scheme fsp cot --demonstrations demo", "schemes, by vote"),
        ("--words supports/denies", 'the target as a "claim"'),
    ],
)
def test_it_names_each_setting_that_can_move_a_label(stance, scripted, options, fact):
    Path("p.csv").write_text("text,parent\nKeep it,So they say\n")
    Path("mine.yaml").write_bytes(
        (Path(__file__).parents[1] / "stored/0.3.0/wording.yaml").read_bytes()
    )
    command = "label p.csv --target t --backend scripted --model m --overwrite --output out.csv"
    for given, is_said in (("", False), (options, True)):
        assert stance(f"{command} {given}").code == 0
        assert (fact in " ".join(stance("shares out.csv --methods").out.split())) == is_said


def test_it_names_a_servers_temperature(stance, server):
    Path("p.csv").write_text("text\nKeep it\n")
    stance(
        f"label p.csv --target t --server {server.url} --model m --output o.csv "
        "--gen-kwargs temperature=0.3"
    )
    assert "temperature 0.3" in " ".join(stance("shares o.csv --methods").out.split())
    assert json.loads(Path("o.csv.stance.json").read_text())["gen_kwargs"] == {"temperature": 0.3}


def test_repeats_are_counted_and_asked_once(stance, scripted):
    pd.DataFrame({"text": ["Viral"] * 86 + [f"post {n}" for n in range(14)]}).to_csv("p.csv")
    command = "label p.csv --target t --backend scripted --model m"
    planned = stance(f"{command} --dry-run").out
    assert "85 repeat another row's post" in planned and "15 generations" in planned
    stance(f"{command} --output out.csv")
    with pytest.warns(UserWarning, match="85 repeat another's post, leaving 15 distinct"):
        table = shares("out.csv")
    assert "The commonest comes 86 times" in said(table)


def test_f_avg_is_not_given_where_people_took_no_side(survey):
    table = shares(survey, sample(survey, 40).assign(stance="neutral"))
    assert "macro-F1" in table.summary() and "F_avg" not in table.summary()
