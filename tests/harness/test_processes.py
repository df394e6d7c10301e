"""Runs that are split between processes, or killed."""

import json
import os
import signal
import subprocess
import sys

import pytest
from lm_eval.api.registry import get_model

from lm_eval_stance.backends.hf import decoding
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from tests.support import PAPER, evaluate, in_two_processes, records, samples

TASKS = ("stance_demo_coda", "stance_demo_cot_ll", "stance_demo_fsp_ll")


def test_two_processes_score_disjoint_rows_and_together_equal_one(tiny_llama, tmp_path):
    run = f"--tasks {','.join(TASKS)} --limit 7 --gen_kwargs max_gen_toks=6 --log_samples"
    arguments = ["--model_args", f"pretrained={tiny_llama}", "--output_path", "out"]
    in_two_processes("lm_eval", *run.split(), *arguments, "--use_cache", "c", cwd=tmp_path)
    lm = get_model("hf")(tiny_llama, device="cpu")
    alone = evaluate(lm, *TASKS, limit=7, gen_kwargs="max_gen_toks=6")

    (path,) = tmp_path.glob("out/*/results*.json")
    together = json.loads(path.read_text())
    assert together["results"] == alone["results"]
    for task in TASKS:
        recorded = together["configs"][task]["metadata"]["stance_record"]
        assert recorded == alone["configs"][task]["metadata"]["stance_record"]
    (path,) = tmp_path.glob("out/*/samples_stance_demo_coda*")
    logged = [json.loads(line) for line in path.open()]
    assert [sample["doc_id"] for sample in logged] == [0, 2, 4, 6, 1, 3, 5]
    by_id = {sample["doc"]["id"]: json.loads(sample["filtered_resps"][0]) for sample in logged}
    assert by_id == {row["id"]: record for row, record in samples(alone, TASKS[0])}


KILLED_RUN = """
import itertools, os, signal, sys, time
from lm_eval.api.registry import get_model
from lm_eval_stance.backends.hf import decoding
from tests.support import PAPER, evaluate

text, finished = decoding.Ending.text, itertools.count()
def until_killed(*arguments):
    if next(finished) == 8:  # five rows of the first step are done, and three of the second
        time.sleep(1)  # the cache writes on another thread
        os.kill(os.getpid(), signal.SIGKILL)
    return text(*arguments)
decoding.Ending.text = until_killed
lm = get_model("hf")(sys.argv[1], batch_size=1)
options = {"gen_kwargs": "max_gen_toks=6", "use_cache": sys.argv[2]}
evaluate(lm, "stance_demo_cot", metadata=PAPER, limit=5, **options)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_run_killed_in_its_second_step_resumes_there(tiny_llama, tmp_path, monkeypatch):
    cache = str(tmp_path / "cache")
    command = [sys.executable, "-c", KILLED_RUN, tiny_llama, cache]
    killed = subprocess.run(command, cwd=TASKS_FOLDER.parent, capture_output=True, timeout=300)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    lm, options = get_model("hf")(tiny_llama, batch_size=1), {"gen_kwargs": "max_gen_toks=6"}
    unbroken = evaluate(lm, "stance_demo_cot", metadata=PAPER, limit=5, **options)
    text, finished = decoding.Ending.text, []
    monkeypatch.setattr(decoding.Ending, "text", lambda *a: finished.append(a) or text(*a))
    resumed = evaluate(lm, "stance_demo_cot", metadata=PAPER, limit=5, use_cache=cache, **options)
    assert len(finished) == 2
    assert (records(resumed), resumed["results"]) == (records(unbroken), unbroken["results"])
