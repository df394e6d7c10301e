"""A command and its Python function are one job."""

import inspect
import logging
import pickle
from argparse import _SubParsersAction
from pathlib import Path

import pandas as pd
import pytest

import lm_eval_stance as api
from lm_eval_stance.cli.main import build_parser
from lm_eval_stance.example.study import write_example
from tests.support import statement


def commands(parser):
    for action in parser._actions:
        for each in action.choices.values() if isinstance(action, _SubParsersAction) else ():
            yield from [each] if each.get_default("job") else commands(each)


COMMANDS = {each.get_default("job"): each for each in commands(build_parser())}


@pytest.mark.parametrize("job", COMMANDS)
def test_every_option_is_a_documented_keyword_and_no_keyword_lacks_an_option(job):
    function = getattr(api, job)
    keywords = inspect.signature(function).parameters
    assert {action.dest for action in COMMANDS[job]._actions} - {"help"} == set(keywords)
    assert [name for name in keywords if f"\n        {name}: " not in function.__doc__] == []


SHEETS = ["first.xlsx", "second.xlsx", "settled.xlsx"]
CHECKED, TARGET = " ".join(SHEETS), "the congestion charge"
JOBS = {
    "label": (
        f"posts.csv --target '{TARGET}' --model tfidf --train demo --output out.csv",
        lambda: api.label(
            "posts.csv", target=TARGET, model="tfidf", train="demo", output="out.csv"
        ),
    ),
    "sample": (
        "labelled.csv --rows 70 --strata area --output out.csv",
        lambda: api.sample("labelled.csv", 70, strata="area", output="out.csv"),
    ),
    "coders": (
        "first.xlsx second.xlsx --output out.csv",
        lambda: api.coders(SHEETS[:2], output="out.csv"),
    ),
    "shares": (
        f"labelled.csv --checked {CHECKED} --by area --output out.csv --overwrite",
        lambda: api.shares("labelled.csv", SHEETS, by="area", output="out.csv", overwrite=True),
    ),
    "regress": (
        f"labelled.csv --checked {CHECKED} --formula disagree~area --output out.csv",
        lambda: api.regress("labelled.csv", SHEETS, "disagree~area", output="out.csv"),
    ),
    "sweep": (
        "--model tfidf --tasks stance_demo_fsp --output swept",
        lambda: api.sweep("tfidf", "stance_demo_fsp", output="swept"),
    ),
    "score": ("said.csv --dataset demo", lambda: api.score("said.csv", "demo")),
    "report": ("runs --output out.csv", lambda: api.report("runs", output="out.csv")),
    "export": (
        "--train demo --output out.jsonl",
        lambda: api.export("demo", output="out.jsonl"),
    ),
}


def taken_outputs():
    found = {path.name: path.read_bytes() for path in Path().glob("out.*")}
    for name in found:
        Path(name).unlink()
    return found


@pytest.mark.filterwarnings("ignore::lm_eval_stance.StanceWarning")
@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_the_same_both_ways_and_its_result_travels(job, stance):
    write_example(Path())
    api.label("posts.csv", target=TARGET, model="tfidf", train="demo", output="labelled.csv")
    api.load_dataset("demo")["test"].to_pandas().to_csv("said.csv", index=False)
    api.score("said.csv", "demo")
    options, function = JOBS[job]
    done = stance(f"{'data ' * (job == 'export')}{job} {options}")
    written = taken_outputs()
    result = pickle.loads(pickle.dumps(function()))
    assert (done.code, done.out) == (0, f"{result.summary() if job == 'sample' else result}\n")
    frame = result if isinstance(result, pd.DataFrame) else result.frame
    assert len(frame) and result._repr_html_() and taken_outputs() == written
    if hasattr(result, "save") and written:
        result.save("out.csv")
        assert taken_outputs() == written


def test_a_pickled_estimate_still_draws(stance):
    write_example(Path())
    labelled = api.label("posts.csv", target=TARGET, model="tfidf", train="demo")
    pickle.loads(pickle.dumps(api.shares(labelled, SHEETS, by="created:month"))).save("a.svg")
    assert "<svg" in Path("a.svg").read_text()


def test_training_gives_the_same_adapter_both_ways(stance, tiny_llama):
    done = stance(f"finetune --model {tiny_llama} --train demo --max-rows 8 --output a")
    result = api.finetune("demo", model=tiny_llama, max_rows=8, output="b")
    weights = [Path(name, "adapter_model.safetensors").read_bytes() for name in "ab"]
    assert weights[0] == weights[1] and list(result.frame.adapter) == ["b"]
    assert str(result).replace("adapter to b", "adapter to a") in done.err


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_frame_can_be_written_as_a_labelled_file(stance, scripted, ending):
    frame = pd.DataFrame({"text": ["for", "against"], "n": [1, 2], "when": pd.Timestamp("2020")})
    scripted.reply = statement
    result = api.label(frame, target="t", model=scripted, output=f"out.{ending}")
    assert list(result.frame.stance) == ["agree", "disagree"] and list(result.frame.n) == [1, 2]
    assert stance(f"shares out.{ending}").code == 0


def test_an_interrupted_frame_goes_on_where_it_stopped(scripted, posts_at_once):
    def until_interrupted(prompt):
        if statement(prompt) == "post 4":
            raise KeyboardInterrupt
        return "for"

    posts_at_once(2)
    frame = pd.DataFrame({"text": [f"post {n}" for n in range(6)]})
    scripted.reply = until_interrupted
    with pytest.raises(KeyboardInterrupt):
        api.label(frame, target="t", model="m", backend="scripted")
    scripted.reply = lambda prompt: "against"
    labelled = api.label(frame, target="t", model="m", backend="scripted")
    assert list(labelled.stance) == ["agree"] * 4 + ["disagree"] * 2


def test_the_host_programs_logs_are_left_alone(scripted, caplog):
    api.label(pd.DataFrame({"text": ["a"]}), target="t", model="m", backend="scripted")
    logging.getLogger("my_program").warning("the password=swordfish was wrong")
    assert "swordfish" in caplog.text
