"""Times each command, start-up included, and its Python function, on a small and a large input.

python benchmarks/commands.py [--rows N]

The model is the instant `majority` baseline, so that only our own work is timed. A function is
timed in this process, where the imports are already done.
"""

import argparse
import shlex
import subprocess
import sys
import time
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tabulate import tabulate

import lm_eval_stance as stance
from lm_eval_stance.cli.main import main as in_process

LABEL = "label posts.csv --target tax --model majority --train demo"
COMMANDS = [
    "--help",
    f"{LABEL} --output out.csv",
    "sample labelled.csv --rows 300 --strata party --output out.xlsx",
    "coders ana.csv ben.csv",
    "shares labelled.csv --checked ana.csv --by party day:month",
    "regress labelled.csv --checked ana.csv --formula disagree~party+age --cluster author",
    "score said.csv --dataset {dataset} --output out",
    "sweep --model majority --tasks stance_{dataset} --output out",
    "report runs --output out.html",
    "data export --train {dataset} --output out.jsonl",
]


def prepare(rows: int, dataset: str) -> None:
    rng, gold = np.random.default_rng(0), stance.load_dataset(dataset)["test"].to_pandas()
    gold.to_csv("said.csv", index=False)
    posts = gold.sample(rows, replace=True, random_state=0, ignore_index=True)
    posts[["text"]].assign(
        text=posts["text"] + " " + posts.index.astype(str),
        party=rng.choice(["left", "right"], rows),
        age=rng.integers(18, 80, rows),
        author=rng.integers(rows // 8, size=rows),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=rows), "D"),
    ).to_csv("posts.csv", index=False)
    in_process(shlex.split(f"{LABEL} --output labelled.csv"))
    sheet = stance.sample("labelled.csv", 300)
    sheet["stance"] = posts["label"].to_numpy()[sheet["row"] - 1]
    sheet.to_csv("ana.csv", index=False)
    sheet.assign(stance=sheet["stance"].mask(sheet.index % 5 == 0, "agree")).to_csv(
        "ben.csv", index=False
    )
    stance.sweep(["majority", "target"], f"stance_{dataset}", output="runs")


def seconds(command: str, *, as_function: bool) -> float:
    subprocess.run("rm -rf out out.*", shell=True, check=True)
    start = time.perf_counter()
    if as_function:
        assert in_process(shlex.split(command)) == 0
    else:
        program = Path(sys.executable).with_name("stance")
        subprocess.run([program, *shlex.split(command)], capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    lines = {each: [each.split()[0]] for each in COMMANDS}
    warnings.simplefilter("ignore")
    for rows, dataset in ((600, "demo"), (parser.parse_args().rows, "election")):
        with (
            TemporaryDirectory() as folder,
            chdir(folder),
            redirect_stdout(StringIO()),
            redirect_stderr(StringIO()),
        ):
            prepare(rows, dataset)
            for each, line in lines.items():
                command = each.format(dataset=dataset)
                line.append(f"{seconds(command, as_function=False):.1f}")
                line.append("" if each == "--help" else f"{seconds(command, as_function=True):.1f}")
    headers = ["seconds", "small", "in Python", "large", "in Python"]
    print(tabulate(lines.values(), headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
