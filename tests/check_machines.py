"""Runs a labelling job and a task on two machines, kills one process, and resumes.

python -m tests.check_machines

The machines are two launchers on loopback. It takes a few minutes, so `make test` leaves it out.
"""

import json
import sqlite3
import time
from contextlib import chdir, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import lm_eval_stance as stance
from tests import tiny_models
from tests.support import evaluate, on_two_machines


def saved_rows(pattern, table):
    count = 0
    for path in Path().glob(pattern):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            count += database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return count


def killed_and_resumed(module, command, saved, enough):
    """How many rows had been saved when the second machine died."""
    first, second = on_two_machines(module, *command.split())
    while saved() < enough:
        assert first.poll() is None, "it ended before it could be killed"
        time.sleep(0.05)
    for child in psutil.Process(second.pid).children(recursive=True):
        child.kill()
    assert first.wait(300) and second.wait(300), "a machine did not notice"
    done = saved()
    assert [each.wait(300) for each in on_two_machines(module, *command.split())] == [0, 0]
    return done


def main():
    model = tiny_models.save("llama", "llama")
    pd.DataFrame({"text": [f"post {n}" for n in range(2000)]}).to_csv("posts.csv", index=False)
    label = f"label posts.csv --target tax --model {model} --scheme task_only_ll --output two.csv"
    done = killed_and_resumed(
        "lm_eval_stance", label, lambda: saved_rows("*.progress", "votes"), 100
    )
    stance.label("posts.csv", target="tax", model=model, scheme="task_only_ll", output="one.csv")
    pd.testing.assert_frame_equal(pd.read_csv("two.csv"), pd.read_csv("one.csv"), atol=1e-4)
    print(f"stance label: killed with {done} of 2,000 posts saved, and equal to one process's")

    task = f"--model hf --model_args pretrained={model} --tasks stance_demo_cot_ll --batch_size 1"
    task += " --gen_kwargs max_gen_toks=8 --use_cache cache --output_path out"
    done = killed_and_resumed("lm_eval", task, lambda: saved_rows("cache*.db", "unnamed"), 20)
    alone = evaluate(
        "hf", "stance_demo_cot_ll", model_args={"pretrained": model}, gen_kwargs="max_gen_toks=8"
    )
    assert (
        json.loads(next(Path("out").rglob("results*.json")).read_text())["results"]
        == alone["results"]
    )
    print(f"lm_eval: killed with {done} replies cached, and equal to one process's")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()
