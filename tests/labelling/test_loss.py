"""Whatever goes wrong, no label moves to another post and no finished work is lost."""

import errno
import json
import random
import time
from pathlib import Path

import pytest

from lm_eval_stance.labelling.columns import AddedCells
from tests.labelling.test_label import LABEL, read, write_posts
from tests.support import statement


@pytest.fixture(autouse=True)
def small_batches(posts_at_once):
    posts_at_once(2)


def asked(lm):
    return [statement(prompt) for call in lm.calls for prompt, _ in call]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("restored", ["during the job", "after it"])
def test_an_edit_during_a_job_gives_no_row_another_posts_label(
    stance, scripted, restored, monkeypatch
):
    for module in ("job", "progress"):
        monkeypatch.setattr(f"lm_eval_stance.labelling.{module}.ROWS_A_QUERY", 2)
    # Long enough that the later rows are not yet in the reader's buffer.
    padding = "." * 5000
    original = [f"{word}{padding}{n}" for n, word in enumerate(["for", "against"] * 8)]
    edited = [f"{word}{padding}{n}" for n, word in enumerate(["neutral"] * 16)]
    edited = [new[:3].ljust(len(old), ".") for old, new in zip(original, edited, strict=True)]

    def edit(prompt):
        if len(scripted.calls) == 1:
            write_posts(*edited)
        elif len(scripted.calls) == 6 and restored == "during the job":
            write_posts(*original)
        return statement(prompt).partition(".")[0]

    write_posts(*original)
    scripted.reply = edit
    assert "changed while it was being labelled" in stance(LABEL).err
    write_posts(*original)
    assert stance(LABEL).code == 0
    assert list(read()["stance"]) == ["agree", "disagree"] * 8
    assert asked(scripted).count(original[0]) == 1


@pytest.mark.parametrize("fails", ["to load", "at once", "later"])
def test_a_failed_overwrite_keeps_the_old_progress(stance, scripted, fails):
    write_posts(*"abcdef")
    scripted.reply = lambda prompt: ["for"][statement(prompt) == "e"]
    stance(LABEL)
    scripted.reply = lambda prompt: ["neutral"][fails == "at once" or statement(prompt) == "c"]
    other = LABEL.replace("--model m", "--model ./mistyped")
    other = other.replace("scripted", "hf") if fails == "to load" else other
    assert stance(f"{other} --overwrite").code == 1
    scripted.reply = lambda prompt: "against"
    assert stance(LABEL).code == 0
    assert list(read()["stance"]) == ["agree"] * 4 + ["disagree"] * 2
    assert set(files()) == {"posts.csv", "out.csv", "out.csv.stance.json"}


def break_the_write(monkeypatch, step, error):
    cells, write_text, replace = AddedCells.of_row, Path.write_text, Path.replace

    def fail_if(condition):
        if condition:
            raise error

    def failing_cells(self, row, votes):
        return fail_if(step == "rows" and row.number == 3) or cells(self, row, votes)

    def failing_write(self, *args, **kwargs):
        return fail_if(step == "side file") or write_text(self, *args, **kwargs)

    def failing_replace(self, to):
        return fail_if(step == "rename" and to.suffix != ".json") or replace(self, to)

    monkeypatch.setattr(AddedCells, "of_row", failing_cells)
    monkeypatch.setattr(Path, "write_text", failing_write)
    monkeypatch.setattr(Path, "replace", failing_replace)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("step", ["rows", "side file", "rename"])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_ends_at_once_and_keeps_the_old_output_and_the_new_labels(
    stance, scripted, monkeypatch, kind, step, error
):
    command = LABEL.replace("out.csv", f"out.{kind} --overwrite")
    write_posts(*"abcdef")
    stance(command)
    before, scripted.reply = files(), lambda prompt: "against"
    with monkeypatch.context() as patch:
        break_the_write(patch, step, error)
        start = time.monotonic()
        done = stance(command)
    assert time.monotonic() - start < 20
    assert done.code == 130 or "No space left" in done.err.splitlines()[-1]
    after = files()
    assert after.pop(f"out.{kind}.progress") and after == before
    scripted.calls.clear()
    assert (stance(command).code, scripted.calls) == (0, [])
    assert json.loads(files()[f"out.{kind}.stance.json"])["stances"] == {"disagree": 6}


@pytest.mark.parametrize(("looked_up", "at_once"), [(1, 3), (4, 3), (7, 2), (256, 5)])
def test_a_post_is_asked_once_however_its_copies_fall(
    stance, scripted, posts_at_once, monkeypatch, looked_up, at_once
):
    for module in ("job", "progress"):
        monkeypatch.setattr(f"lm_eval_stance.labelling.{module}.ROWS_A_QUERY", looked_up)
    posts_at_once(at_once)
    posts = random.Random(looked_up).choices([f"post {n}" for n in range(20)], k=60)
    write_posts(*posts)
    assert stance(LABEL).code == 0 and sorted(asked(scripted)) == sorted(set(posts))
