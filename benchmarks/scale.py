"""Times everything but the model: CoDA on wtwt, with replies of full length that cost nothing.

python benchmarks/scale.py [ROWS ...]
"""

import resource
import sys
import time
from typing import Any

import lm_eval
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from lm_eval_stance.harness.plugin import TASKS_FOLDER


class ScriptedLM(LM):  # type: ignore[misc]
    loglikelihood = loglikelihood_rolling = None

    def generate_until(self, requests: list[Any]) -> list[str]:
        # About four characters a token, and no two replies alike.
        return [
            f"The stance is neutral. {row} ".ljust(4 * request.args[1]["max_gen_toks"], "x")
            for row, request in enumerate(requests)
        ]


def main() -> None:
    tasks = TaskManager(include_path=str(TASKS_FOLDER), include_defaults=False)
    for rows in sorted(map(int, sys.argv[1:])) or (5_000, 25_000, 50_000, None):
        start = time.perf_counter()
        results = lm_eval.evaluate(ScriptedLM(), tasks.load(["stance_wtwt_coda"]), limit=rows)
        seconds = time.perf_counter() - start
        scored = results.pop("n-samples")["stance_wtwt_coda"]["effective"]
        del results
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
        print(f"{scored:>6} rows: {seconds:5.1f} s, peak memory {peak:.2f} GB")


if __name__ == "__main__":
    main()
