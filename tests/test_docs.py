"""The manual's commands and Python examples run, page by page, and its links lead somewhere.

Tiny models stand in the working folder under the names that the pages use, a mock takes each
server's place, and `shortened` cuts the jobs down.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import pyzstd
from lm_eval.__main__ import cli_evaluate
from lm_eval.tasks import TaskManager

import lm_eval_stance
from docs.write_reference import written
from lm_eval_stance.cli.main import build_parser
from lm_eval_stance.example.study import write_example
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from lm_eval_stance.predictors import defaults
from tests import tiny_models
from tests.support import changed

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path
    for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
}
# All the others must run on what ships with the package.
NEED_REAL_DATA = {"README.md", "figures.md", "tasks.md", "training.md", "tutorial-benchmark.md"}
# These install or measure, need GPUs, or need files that are not ours to ship.
ONLY_CHECKED = ("pip ", "make ", "python benchmarks/", "accelerate ", "STANCE_PLUGIN=0 ")
PROGRAMS = ("stance ", "lm_eval ", "cd ", *ONLY_CHECKED)


@pytest.fixture(scope="module")
def given(tmp_path_factory, tiny_llama):
    """The models and files that the pages take a reader to have."""
    folder = tmp_path_factory.mktemp("given")
    tiny_models.save("t5", folder / "google/flan-t5-base")
    nli = tiny_models.save_classifier(folder / defaults.DEFAULT_MODEL, tiny_models.NLI_2)
    tiny_models.save_classifier(folder / defaults.MULTILINGUAL_MODEL, tiny_models.NLI_3)
    wide_enough = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16}  # for 4 bits
    for part in (tiny_models.build("mistral", **wide_enough), tiny_models.tokenizer()):
        part.save_pretrained(folder / "mistralai/Mistral-7B-Instruct-v0.1")
    copies = {
        "MoritzLaurer/deberta-v3-base-zeroshot-v2.0": nli,
        "HuggingFaceTB/SmolLM2-135M-Instruct": tiny_llama,
    }
    for name, model in copies.items():
        shutil.copytree(model, folder / name)
    demo = lm_eval_stance.load_dataset("demo")["test"].to_pandas()
    gold = demo[["text", "target"]].assign(stance=demo.label)
    for name in ("gold.csv", "predictions.csv"):
        gold.to_csv(folder / name, index=False)
    posts = pd.DataFrame({"text": demo.text, "body": demo.text})[:45]
    for name in ("posts.csv", "some_posts.csv"):
        posts.to_csv(folder / name, index=False)
    dump = posts.to_json(orient="records", lines=True)
    (folder / "RC_2024-03.zst").write_bytes(pyzstd.compress(dump.encode()))
    (folder / "bluesky.jsonl").write_text('{"record": {"text": "Tax it now"}}\n')
    return folder


def make_a_sheet(stance):
    stance("label posts.csv --target 'carbon tax' --model majority --train demo --output old.csv")
    stance("sample old.csv --rows 36 --output to_check.xlsx")
    sheet = pd.read_excel("to_check.xlsx").assign(stance=["agree", "disagree", "neutral"] * 12)
    sheet.to_excel("to_check.xlsx", index=False)
    posts = pd.read_csv("posts.csv")
    pd.concat([posts, posts.assign(text=posts.text + " Again.")]).to_csv("grown.csv", index=False)
    posts.assign(id=posts.index, parent_id=posts.index // 2).to_csv("comments.csv", index=False)


def follow_the_study(stance):
    Path("posts.csv").unlink()
    write_example(Path())
    label = "label posts.csv --target 'the congestion charge' --model tfidf --train demo"
    stance(f"{label} --output labelled.csv")


def vary_the_study(stance):
    follow_the_study(stance)
    posts, sheet = pd.read_csv("labelled.csv"), pd.read_excel("first.xlsx")
    said = sheet.set_index("row").stance
    coded = posts[["area", "age"]].assign(
        gpt_label=posts.stance, coder_label=posts.stance_row.map(said)
    )
    coded.to_csv("coded.csv", index=False)


PREPARATIONS = {"labelling.md": make_a_sheet, "estimates.md": vary_the_study}


@pytest.fixture
def only_our_tasks(monkeypatch):
    """lm-eval takes seconds to index its own."""
    start = TaskManager.__init__

    def started(manager, *_, include_path=None, metadata=None, **__):
        paths = [str(TASKS_FOLDER), *([include_path] if include_path else [])]
        start(manager, include_path=paths, include_defaults=False, metadata=metadata)

    monkeypatch.setattr(TaskManager, "__init__", started)


def blocks(page):
    """Each fenced block's language and text, and the sentence that leads to it."""
    found = re.findall(r"([^\n]*)\n\n```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert 2 * len(found) == page.read_text("utf-8").count("```")
    return found


def commands(text):
    lines = re.sub(r"\\\n\s*", "", text).splitlines()
    if not lines[0].startswith(PROGRAMS):  # it shows output, or a formula
        return []
    return [shlex.join(shlex.split(line, comments=True)) for line in lines if line]


def shortened(command, server):
    command = re.sub(r"--server \S+", f"--server {server.url}", command)
    command = re.sub(r"http://localhost:\d+/v1", server.url, command)
    command = command.replace(
        "local-completions --tasks",
        "local-completions --model_args tokenizer=google/flan-t5-base --tasks",
    )
    if command.startswith(("stance sweep", "lm_eval")):
        return changed(command, "--limit 2")
    if command.startswith("stance finetune"):
        return changed(command, "--max-rows 8 --precision fp32")
    if "--learn-from" in command:
        return f"{command} --model tfidf"  # five trainings take long even when tiny
    return command


def check_without_running(command):
    words = shlex.split(command)
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    elif words[0] == "python":
        assert (ROOT / words[1]).exists()
    elif program := {"stance", "lm_eval_stance"} & set(words):
        build_parser().parse_args(words[words.index(*program) + 1 :])  # or it exits


@pytest.mark.usefixtures("quick_runs")
@pytest.mark.parametrize("name", PAGES)
def test_a_page_runs(name, request, stance, given, server, only_our_tasks, monkeypatch):
    if name in NEED_REAL_DATA:
        request.getfixturevalue("real_data")
    shutil.copytree(given, Path(), dirs_exist_ok=True)
    if name in PREPARATIONS:
        PREPARATIONS[name](stance)
    for lead, language, text in blocks(PAGES[name]):
        if language == "yaml":
            path = Path(re.findall(r"`([\w/]+\.yaml)`", lead)[-1])
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        elif language == "python":
            exec(text, {})
        for command in commands(text) if not language else ():
            program, _, arguments = shortened(command, server).partition(" ")
            if command.startswith(ONLY_CHECKED):
                check_without_running(command)
            elif program == "cd":
                shutil.copytree("MoritzLaurer", f"{arguments}/MoritzLaurer")
                monkeypatch.chdir(arguments)
            elif program == "lm_eval":
                monkeypatch.setattr(sys, "argv", [program, *shlex.split(arguments)])
                cli_evaluate()
            else:
                done = stance(arguments)
                assert (program, done.code) == ("stance", 0), (command, done.err)


def test_the_examples_sheets_are_the_draw_that_the_study_makes(stance):
    write_example(Path())
    label = "label posts.csv --target 'the congestion charge' --model tfidf --train demo"
    stance(f"{label} --output labelled.csv")
    stance("sample labelled.csv --rows 240 --strata area --output to_check.xlsx")
    drawn, filled = pd.read_excel("to_check.xlsx"), pd.read_excel("first.xlsx")
    pd.testing.assert_frame_equal(drawn.drop(columns="stance"), filled.drop(columns="stance"))
    table = lm_eval_stance.shares("labelled.csv", "first.xlsx", by="area")
    assert table.differences.set_index("stance").low["disagree"] > 0
    assert "already exists" in stance("data example .").err


def test_the_figures_that_need_no_real_model_are_as_the_study_prints_them(stance):
    write_example(Path())
    page, sheets = PAGES["tutorial-study.md"].read_text("utf-8"), "first.xlsx second.xlsx"
    said = stance(f"coders {sheets} --output to_settle.xlsx").out
    assert re.search(r"Krippendorff's alpha is .*", said)[0] in page
    assert f"The {re.search(r'Wrote (.*?) rows', said)[1]} rows on which they differ" in page
    stance(
        "label posts.csv --target 'the congestion charge' --model majority --train demo --output "
        "l.csv"
    )
    needed = re.search(r"needs (.*?) rows", stance("sample l.csv --strata area --margin 6").out)[1]
    assert f"need at most {needed} rows" in page
    for row in lm_eval_stance.shares("l.csv", "first.xlsx", by="area").itertuples():
        assert re.search(rf"{row.area} +{row.rows} +disagree +\S+ +{row.checked} ", page)


@pytest.mark.parametrize("name", ["reference.md", "figures.md"])
def test_the_generated_parts_are_current(name):
    page = PAGES[name].read_text("utf-8")
    assert written(page) == page, "run make docs"


@pytest.mark.parametrize("page", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
