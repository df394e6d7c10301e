"""A user's own datasets and schemes, through every command."""

import json
import re
from pathlib import Path

import lm_eval
import pandas as pd
import pytest
from lm_eval.tasks import TaskManager

from lm_eval_stance import load_dataset
from lm_eval_stance.evaluation.study import Study
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, load_wording
from tests.support import ScriptedLM, records, statement, task_record

STUDY = """\
datasets:
  town:
    file: data/town.csv
    text_column: Body
    target_field: proposal
  sides:
    file: data/sides.csv
    train: data/more.csv
    stances: [Agree, Disagree]
    label_map: {1: agree, 0: disagree}
schemes:
  debate:
    - name: gist
      prompt: "Sum up: {statement}"
    - name: motive
      reads: [gist]
      prompt: "Why write {gist}?"
    - name: verdict
      reads: [gist, motive]
      prompt: |
        {gist} / {motive}
        {fields}
        {answer_rule}
"""


@pytest.fixture
def study(stance, tmp_path):
    rows = load_dataset("demo")["test"].to_pandas()[["text", "target", "label"]]
    sides = rows[rows.label != "neutral"].replace({"label": {"agree": "1", "disagree": "0"}})
    (tmp_path / "own/data").mkdir(parents=True)
    rows[:25].rename(columns={"text": "body"}).to_csv("own/data/town.csv", index=False)
    sides[:20].to_csv("own/data/sides.csv", index=False)
    sides[15:].to_csv("own/data/more.csv", index=False)  # five of them are test posts
    Path("own/study.yaml").write_text(STUDY)
    return Path("own/study.yaml")


def reply(prompt):
    return {"Sum": "GIST", "Why": "MOTIVE"}.get(prompt[:3], "against")


def test_task_files_run_under_lm_eval_from_anywhere(stance, study, tmp_path, monkeypatch):
    assert stance(f"tasks {study} --output own/tasks").code == 0
    Path("own").rename("moved")
    monkeypatch.chdir(tmp_path / "moved/data")
    manager = TaskManager(include_path=str(tmp_path / "moved/tasks"), include_defaults=False)
    assert {"stance_town_fsp_ll", "stance_demo_debate", "stance_town"} <= {*manager.all_tasks}
    assert "stance_demo_fsp" not in manager.all_tasks

    def run(task):
        return lm_eval.simple_evaluate(ScriptedLM(reply), tasks=[task], task_manager=manager)

    town = run("stance_town_debate")
    assert (task_record(town)["dataset"], task_record(town)["scheme"]) == ("town", "debate")
    assert len(records(town)) == 20
    gist, motive, verdict = (step["prompt"] for step in records(town)[0]["steps"])
    assert (gist, motive) == (f"Sum up: {statement(verdict)}", "Why write GIST?")
    assert verdict.startswith("GIST / MOTIVE\nproposal: ") and '"neutral"' in verdict
    both = run("stance_study_debate")
    assert "macro_f1,none" in both["groups"]["stance_study_debate"]
    two_sided = records(both, "stance_sides_debate")
    assert len(two_sided) == 20 and "neutral" not in two_sided[0]["steps"][-1]["prompt"]


def test_writing_tasks_again_replaces_ours_and_never_the_users(stance, study):
    stance(f"tasks {study} --output tasks")
    Path("tasks/town/mine.yaml").write_text("task: mine")
    study.write_text(STUDY.replace("debate", "trial"))
    assert stance(f"tasks {study} --output tasks").code == 0
    assert not list(Path("tasks").rglob("*debate*")) and Path("tasks/town/mine.yaml").exists()
    Path("tasks/town/trial.yaml").write_text("task: edited")
    assert "not a file that we wrote" in stance(f"tasks {study} --output tasks").err


def test_a_sweep_runs_the_study_and_two_wordings_of_its_scheme_are_tested(stance, study, scripted):
    scripted.reply = reply
    sweep = f"sweep --study {study} --backend scripted --model m"
    done = stance(sweep)
    assert "stance_town_debate" in done.out and "stance_study_debate (mean)" in done.out
    assert stance(f"{sweep} --tasks stance_study_fsp").code == 0
    assert "0 to run" in stance(sweep).err
    study.write_text(STUDY.replace("Why write", "Why post"))
    assert "2 to run" in stance(sweep).err
    assert stance(f"sweep --study {study} --model tfidf").code == 0
    report = stance("report runs --output all.csv").out
    assert report.count("default wording") == 1
    assert len(set(re.findall(r" debate \(\w+\)", report))) == 2
    assert report.count("tie, p=") >= 2
    assert set(pd.read_csv("all.csv").dataset) == {"town", "sides"}


def test_label_and_finetune_take_the_study(stance, study, scripted, tiny_llama):
    scripted.reply = reply
    Path("posts.csv").write_text("text\nNo to this\n")
    label = f"label posts.csv --target tax --study {study} --output out.csv"
    assert stance(f"{label} --backend scripted --model m").code == 0
    assert scripted.calls[0][0][0] == "Sum up: No to this"
    assert json.loads(Path("out.csv.stance.json").read_text())["schemes"] == ["debate"]
    assert stance(f"{label} --model tfidf --train sides --overwrite").code == 0

    train = f"finetune --model {tiny_llama} --study {study} --max-rows 8 --precision fp32"
    assert stance(f"{train} --train sides --output adapter").code == 0
    sweep = f"sweep --study {study} --model {tiny_llama} --adapter adapter --limit 1"
    assert stance(f"{sweep} --tasks stance_sides_task_only_ll").code == 0  # no test post leaked


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("text_column", "text_colum", "'datasets.town.text_colum'; did you mean 'text_column'"),
        ("Body", "Message", "datasets.town: "),
        ("data/town.csv", "data/absent.csv", "datasets.town: "),
        ("proposal", "proposal\n    stances: [agree, disagree]", "datasets.town: It has neutral"),
        ("[Agree, Disagree]", "[yes, no]", "datasets.sides: stances must be"),
        ("{1: agree, 0: disagree}", "{1: agree}", "datasets.sides: "),
        ("  town:", "  semeval:", "datasets.semeval has a name that is taken"),
        ("  town:", "  ../up:", "datasets.../up"),
        ("  debate:", "  nli:", "schemes.nli has a name that is taken"),
        ("  debate:", "  cot:", "schemes.cot has other steps than ours"),
        ("  town:", "  demo_fsp:", "two tasks would be named stance_demo_fsp"),
        ("reads: [gist]", "reads: [verdict]", "schemes.debate.motive reads 'verdict'"),
        ("Why write {gist}?", "Why?", "schemes.debate.motive lacks 'gist'"),
        ("Sum up: {statement}", "{post}", "schemes.debate.gist cannot have 'post'"),
        ("Sum up: {statement}", "{statement} {", "schemes.debate.gist: "),
        ("name: motive", "name: gist", "schemes.debate.gist has the name of another"),
        ("name: motive", "nmae: motive", "'schemes.debate.2.nmae'; did you mean 'name'"),
        (
            "[gist, motive]\n      prompt: |\n        {gist} / {motive}",
            "[gist]\n      prompt: |\n        {gist}",
            "motive is read by no later step",
        ),
        ("schemes:", "schemes", "line 1"),
        ("  sides:", "  town:", "'town' is on line 2 and again on line 6"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_place(stance, study, before, after, said):
    study.write_text(STUDY.replace(before, after))
    done = stance(f"tasks {study} --output tasks")
    (line,) = done.err.splitlines()
    assert done.code == 1 and "study.yaml" in line and said in line
    assert not Path("tasks").exists()


def test_our_own_schemes_are_a_valid_study(tmp_path):
    text = DEFAULT_WORDING.read_text(encoding="utf-8").replace("format_version: 3", "")
    (tmp_path / "study.yaml").write_text(text.replace("\n  coda:", "\n  copied:"), encoding="utf-8")
    assert (
        Study(tmp_path / "study.yaml").wording.schemes["copied"] == load_wording().schemes["coda"]
    )
