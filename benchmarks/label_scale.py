"""Labels a large file with a scripted model, then again with a SIGKILL halfway, and compares.

python benchmarks/label_scale.py FOLDER [ROWS]
"""

import csv
import filecmp
import os
import resource
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from lm_eval.api.model import LM
from lm_eval.api.registry import register_model

from lm_eval_stance.cli.main import main as stance
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import published_rows


@register_model("scripted")
class ScriptedLM(LM):  # type: ignore[misc]
    """Kills its process after KILL_AFTER rows, and notes in ASKED how many it was asked about."""

    loglikelihood_rolling = None

    def __init__(self, **_: Any) -> None:
        super().__init__()
        self._rows = 0

    def generate_until(self, requests: list[Any]) -> list[str]:
        self._rows += len(requests)
        if self._rows > int(os.environ.get("KILL_AFTER", sys.maxsize)):
            os.kill(os.getpid(), signal.SIGKILL)
        if path := os.environ.get("ASKED"):
            with Path(path).open("a") as file:
                file.write(f"{len(requests)}\n")
        answers = ("for", "against", "neutral", "unrelated", "Against.")
        return [answers[zlib.crc32(each.args[0].encode()) % 5] for each in requests]

    def loglikelihood(self, requests: list[Any]) -> list[tuple[float, bool]]:
        return [
            (-1 - zlib.crc32("".join(each.args).encode()) % 97 / 20, False) for each in requests
        ]


def write_posts(path: Path, rows: int) -> None:
    texts = [row.text for row in published_rows(DATASETS["demo"])]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows([10**18 + n, f"{texts[n % len(texts)]} #{n}"] for n in range(rows))


def label(folder: Path, output: str, **environment: str) -> int:
    command = [sys.executable, __file__, "label", "posts.csv", "--target", "tax"]
    command += ["--backend", "scripted", "--model", "none", "--output", output]
    return subprocess.run(command, cwd=folder, env=os.environ | environment).returncode


def main() -> None:
    folder, rows = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    folder.mkdir(parents=True)
    write_posts(folder / "posts.csv", rows)
    start = time.perf_counter()
    codes = [label(folder, "unbroken.csv")]
    seconds = time.perf_counter() - start
    codes.append(label(folder, "resumed.csv", KILL_AFTER=str(rows // 2), ASKED="asked"))
    codes.append(label(folder, "resumed.csv", ASKED="asked"))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9  # KiB on Linux
    asked = sum(map(int, (folder / "asked").read_text().split()))
    same = filecmp.cmp(folder / "unbroken.csv", folder / "resumed.csv", shallow=False)
    print(f"{rows:,} rows: {seconds:.0f} s, peak memory {peak:.2f} GB")
    print(f"killed and resumed: exit codes {codes[1:]}, {asked:,} rows asked, same table: {same}")
    sys.exit(not (same and asked == rows and codes == [0, -signal.SIGKILL, 0]))


if __name__ == "__main__":
    sys.exit(stance()) if sys.argv[1] == "label" else main()
