"""What is ranked with what, and what is skipped."""

import csv
import json
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest

from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.tables.analyses import adapter_table
from lm_eval_stance.reporting.tables.leaderboard import dataset_table, leaderboard

TASK = "stance_demo_fsp"
CLEAN = {"name": "x", "weights_hash": "1", "training_data": "recorded"}
CLEAN |= {"leaked_rows": 0, "mismatch": None}


def recorded(**changes):
    return lambda metadata: metadata["stance_record"].update(changes)


def lines(folder):
    report = build_report([folder / "runs"])
    (board,) = report.boards
    found = defaultdict(dict)
    for table in (leaderboard(report, board), dataset_table(board)):
        for row in table.rows:
            cells = dict(zip(table.headers, row, strict=True))
            found[cells["model"]] |= cells
    return found


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"limit": 20}),
        ({"limit": 30}, {"limit": 20}),
        ({"limit": 3}, {"samples": {TASK: [0, 1, 5]}}),
        ({"samples": {TASK: [0, 1, 4]}}, {"samples": {TASK: [0, 1, 5]}}),
        ({}, {"edit": lambda metadata: metadata.update(version=0)}),
        ({}, {"edit": recorded(wording_hash="other")}),
        ({}, {"edit": recorded(data_hash="other")}),
    ],
)
def test_runs_that_differ_are_never_ranked_together(save_run, tmp_path, first, second):
    save_run("a", TASK, with_samples=False, **first)
    save_run("b", TASK, with_samples=False, **second)
    boards = build_report([tmp_path]).boards
    assert sum(len(board.runs) for board in boards) == 2
    assert all(len(board.ranked) == 1 for board in boards)


def test_a_limit_above_the_datasets_size_is_no_difference(save_run, tmp_path):
    save_run("a", TASK)
    save_run("b", TASK, limit=500)
    assert {lines(tmp_path)[name]["rank"] for name in "ab"} == {"1", "2"}


@pytest.mark.parametrize(
    ("record", "note"),
    [
        ({"adapters": [CLEAN], "leaked_rows": 4}, "trained on these rows"),
        ({"adapters": [CLEAN], "overrides": ["stance_allow_leak"]}, "leak check overridden"),
        ({"adapters": [CLEAN], "is_fine_tuned": True}, "training data not stated"),
        ({"adapters": [CLEAN | {"mismatch": "..."}]}, "not the adapter's base"),
    ],
)
def test_a_doubtful_adapter_is_marked_and_unranked(save_run, tmp_path, record, note):
    save_run("a", TASK)
    save_run("a", TASK, more_args={"peft": "x"}, edit=recorded(**record))
    line = lines(tmp_path)["a + x"]
    assert line["rank"] == "" and line["macro-F1 [95%]"].endswith("*") and note in line["notes"]


def test_adapters_and_settings_make_entries_of_their_own(save_run, tmp_path):
    save_run("a", TASK, more_args={"batch_size": 2, "api_key": "hush"})
    save_run("a", TASK, apply_chat_template=True)
    save_run("a", TASK, gen_kwargs={"temperature": 1})
    for name, weights in (("x", "1"), ("y", "2"), ("y", "3")):
        edit = recorded(adapters=[CLEAN | {"weights_hash": weights}])
        save_run("a", TASK, more_args={"peft": name}, edit=edit, reply=lambda prompt: "for")
    ranked = {name for name, line in lines(tmp_path).items() if line["rank"]}
    adapters = {"a + x", "a + y (weights 2)", "a + y (weights 3)"}
    assert ranked == {"a", "a (chat template)", "a (temperature=1)", *adapters}
    report = build_report([tmp_path])
    rows = adapter_table(report, report.boards[0]).rows
    assert {(row[0], row[3]) for row in rows} == {
        (name, lines(tmp_path)["a"]["macro-F1 [95%]"]) for name in adapters
    }


def test_the_mean_leaves_out_the_demo_and_a_line_with_a_missing_cell(
    real_data, save_run, gold_file, tmp_path
):
    options = {"metadata": gold_file([(f"post {n}", "t", "agree") for n in range(12)]), "limit": 6}
    save_run("a", TASK, "stance_custom_fsp", "stance_semeval_fsp", **options)
    save_run("b", TASK, "stance_semeval_fsp", **options)
    save_run("c", "stance_custom_fsp", "stance_semeval_fsp", **options)
    a, b, c = (lines(tmp_path)[name] for name in "abc")
    mean = (float(a["semeval"]) + float(a["custom"])) / 2
    assert float(a["macro-F1 [95%]"].split()[0]) == pytest.approx(mean, abs=0.001)
    assert (b["rank"], b["custom"], b["macro-F1 [95%]"]) == ("", "missing", "missing")
    assert c["rank"] and c["demo"] == "missing"


def test_the_newer_of_two_runs_is_used_and_the_older_named(save_run, tmp_path):
    older = save_run("a", TASK)
    newer = save_run("a", TASK, reply=lambda prompt: "for")
    report = build_report([tmp_path, tmp_path / "runs"])
    assert [run.source for run in report.boards[0].runs] == [newer]
    assert [note.startswith(str(older)) for note in report.skipped] == [True]


@pytest.mark.parametrize("damage", ["cut mid-line", "cut between lines"])
def test_damaged_samples_are_named_and_the_scores_kept(save_run, tmp_path, damage):
    (path,) = save_run("a", TASK).parent.glob("samples*")
    content = path.read_bytes()
    cut = content.index(b"\n", 9000) + 1
    damaged = {"cut mid-line": content[:9000], "cut between lines": content[:cut]}
    path.write_bytes(damaged[damage])
    (note,) = build_report([tmp_path]).skipped
    assert path.name in note
    assert lines(tmp_path)["a"]["macro-F1 [95%]"].endswith("†")


def test_foreign_and_half_written_files_are_named_and_skipped(save_run, stance, tmp_path):
    whole = save_run("a", TASK).read_text()
    files = {"half.json": whole[:900], "empty.json": "", "list.json": "[1]", "x.jsonl": "{}"}
    files["other.json"] = json.dumps({"results": {}, "configs": {"arc": {"metadata": None}}})
    files["later.json"] = whole.replace('"format_version": ', '"format_version": 9')
    for name, text in files.items():
        (tmp_path / "runs" / name).write_text(text)
    done = stance("report runs")
    assert done.code == 0
    assert {line.split()[1] for line in done.err.splitlines()} == {f"runs/{n}:" for n in files}
    shutil.rmtree(tmp_path / "runs/a")
    assert stance("report runs").err.startswith("error: No stance results")


def test_names_stay_text_in_every_export(save_run, stance, tmp_path):
    save_run("=1+1|<b>[x](y)\x1b[2J", TASK)
    done = stance("report runs --output b.csv --output b.md --output b.tex")
    assert "\x1b" not in done.out
    assert next(csv.DictReader((tmp_path / "b.csv").open()))["model"].startswith("'=1+1")
    assert r"=1+1\|\<b\>[x\](y)" in (tmp_path / "b.md").read_text()
    assert r"=1+1\textbar{}\ensuremath{<}b" in (tmp_path / "b.tex").read_text().replace(
        r"\allowbreak{}", ""
    )
    assert stance("report runs --output b.pdf").code == 1


def test_a_closed_pipe_loses_no_file_and_shows_no_traceback(save_run, tmp_path):
    save_run("a", TASK)
    command = [sys.executable, "-m", "lm_eval_stance", "report", "runs", "--output", "b.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as running:
        running.stdout.close()
        assert running.stderr.read() == b""
    assert (tmp_path / "b.csv").exists()
