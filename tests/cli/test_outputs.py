"""No command replaces what a person made, and each says the same wherever it runs."""

from pathlib import Path

import pytest
from filelock import FileLock

SWEEP = "sweep --model majority --tasks stance_demo_fsp"
LABEL = "label p.csv --target t --model majority --train demo --output out.csv"
MINE = "## Findings\n\nrow,text,stance\n1,Keep it,agree\n"


@pytest.mark.parametrize(
    "name",
    ["r.csv", "r.md", "r.tex", "r.html", *(f"figures/ranking.{e}" for e in ("png", "pdf", "svg"))],
)
def test_a_report_replaces_an_earlier_one_and_nothing_else(stance, name):
    stance(SWEEP)
    report = f"report runs --output other.md --output {Path(name).parts[0]}"
    assert stance(report).code == stance(report).code == 0
    Path("other.md").unlink()
    Path(name).write_text(MINE)
    assert f"{name} already exists" in stance(report).err
    assert Path(name).read_text() == MINE and not Path("other.md").exists()
    assert stance(f"{report} --overwrite").code == 0 and Path(name).read_bytes() != MINE.encode()


def test_a_report_never_replaces_a_labelled_file(stance):
    Path("p.csv").write_text("text\nKeep it\n")
    stance(SWEEP), stance(LABEL)
    assert "never overwritten" in stance("report runs --output out.csv --overwrite").err


@pytest.mark.parametrize("ending", ["stance.json", "progress", "replies", "learning/notes.txt"])
def test_labelling_keeps_a_file_that_lies_where_it_would_write(stance, ending):
    Path("p.csv").write_text("text\nKeep it\n")
    mine = Path(f"out.csv.{ending}")
    mine.parent.mkdir(exist_ok=True)
    mine.write_text(MINE)
    assert (mine.name in stance(LABEL).err) == ("/" not in ending)
    assert Path("out.csv").exists() == ("/" in ending) and mine.read_text() == MINE


def test_labelling_keeps_an_output_that_appeared_while_it_ran(stance, scripted):
    Path("p.csv").write_text("text\nKeep it\n")
    scripted.reply = lambda prompt: Path("out.csv").write_text(MINE) and "for"
    done = stance("label p.csv --target t --backend scripted --model m --output out.csv")
    assert "already exists" in done.err and Path("out.csv").read_text() == MINE


def test_a_second_sweep_into_one_folder_is_refused(stance):
    Path("runs").mkdir()
    with FileLock("runs/.sweep.lock"):
        assert "Another sweep is already writing" in stance(SWEEP).err
    assert stance(SWEEP).code == 0


@pytest.mark.parametrize("option", ["--device cuda:63", "--model-args device=cuda:63"])
def test_a_missing_device_is_refused_and_not_recorded(stance, tiny_llama, option):
    done = stance(f"sweep --model {tiny_llama} --tasks stance_demo_fsp {option}")
    assert "no device cuda:63" in done.err and not list(Path("runs").glob("*/results*"))


@pytest.mark.parametrize("header", ["id,stance", "text,target,stance"])
def test_a_predictions_file_with_no_rows_is_one_line(stance, header):
    Path("p.csv").write_text(f"{header}\n")
    assert stance("score p.csv --dataset demo").err == "error: p.csv has a header and no rows.\n"


@pytest.mark.parametrize("with_samples", [True, False])
def test_a_report_is_the_same_without_the_datasets(
    stance, scripted, real_data, monkeypatch, with_samples
):
    stance(
        "sweep --backend scripted --model m --limit 99 "
        "--tasks stance_semevaltest_fsp stance_pheme_fsp"
    )
    for path in () if with_samples else Path("runs").glob("*/samples*"):
        path.unlink()
    here = stance("report runs").out
    monkeypatch.setenv("STANCE_DATA_DIR", "nowhere")
    assert stance("report runs").out == here and "trained on 2,813 rows of semeval" in here
