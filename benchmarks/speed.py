"""Times our `hf` backend beside stock HFLM and a plain transformers loop, on the same requests.

python benchmarks/speed.py [--rows N] [--device cuda] [TASK ...]
"""

import argparse
import contextlib
import io
import logging
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import lm_eval
import torch
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager
from reference import Call, OneRowLoop
from tabulate import tabulate

from lm_eval_stance.backends.hf.lm import StanceHFLM
from lm_eval_stance.harness.plugin import TASKS_FOLDER

SMOL, FLAN = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
WORK = {  # task: (model, rows)
    "semeval_fsp": (SMOL, 48),
    "semeval_fsp_ll": (SMOL, 48),
    "semeval_cot": (SMOL, 32),
    "semeval_context_analyze_ll": (FLAN, 48),
    "semeval_context_analyze": (FLAN, 48),
}


class RecordingLM(StanceHFLM):
    """Notes the requests that a task makes, later steps included."""

    calls: list[Call]

    def generate_until(self, requests: list[Any], disable_tqdm: bool = True) -> list[str]:
        self.calls.append(("generate_until", requests))
        return super().generate_until(requests, disable_tqdm)

    def loglikelihood(self, requests: list[Any], disable_tqdm: bool = True) -> list[Any]:
        self.calls.append(("loglikelihood", requests))
        return super().loglikelihood(requests, disable_tqdm)


def matmul_limit(device: str, product: Callable[[Any, Any], Any] = torch.mm) -> float:
    """The best FLOP/s of a large fp32 matrix product. Many tries, as a machine starts slow."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    seconds = min(timed(lambda: product(matrix, matrix)[0, 0].item())[0] for _ in range(60))
    return 2 * size**3 / seconds


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    with contextlib.redirect_stderr(io.StringIO()):  # progress bars
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result


def replay(engine: Any, calls: Sequence[Call]) -> list[Any]:
    return [result for method, requests in calls for result in getattr(engine, method)(requests)]


def disagreements(results: Sequence[Any], expected: Sequence[Any]) -> int:
    return sum(
        result != reference if isinstance(result, str) else abs(result[0] - reference[0]) > 1e-3
        for result, reference in zip(results, expected, strict=True)
    )


def measure(task: str, name: str, rows: int, device: str, limit: float) -> tuple[list[str], int]:
    """A line of the table, and how many results differ from the loop's."""
    recorder = RecordingLM(name, device=device, dtype="float32", batch_size="auto")
    recorder.calls = []
    tasks = TaskManager(include_path=str(TASKS_FOLDER), include_defaults=False)
    lm_eval.evaluate(recorder, tasks.load([f"stance_{task}"]), limit=rows)  # also the warm-up

    model, tokenizer = recorder.model, recorder.tokenizer
    loop = OneRowLoop(model, tokenizer)
    engines = {"loop": loop, "ours": StanceHFLM(model, tokenizer=tokenizer, batch_size="auto")}
    for size in (1, 4, 16, rows):
        engines[f"batch {size}"] = HFLM(model, tokenizer=tokenizer, batch_size=size)
    seconds, results = {}, {}
    for label, engine in engines.items():
        seconds[label], results[label] = timed(partial(replay, engine, recorder.calls))
        print(f"{task}, {label}: {rows / seconds[label]:.2f} rows/s", file=sys.stderr)

    def speed(label: str) -> str:
        return f"{rows / seconds[label]:.2f} ({loop.needed_flops() / seconds[label] / limit:.0%})"

    stock = min((label for label in engines if label.startswith("batch")), key=seconds.__getitem__)
    differing = sum(disagreements(each, results["loop"]) for each in results.values())
    line = [f"{name.partition('/')[2]}, `{task}`", str(rows), speed("loop")]
    line += [f"{speed(stock)}, {stock}", speed("ours"), f"{seconds[stock] / seconds['ours']:.2f}x"]
    return line, differing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(WORK))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - WORK.keys():
        parser.error(f"unknown task {unknown.pop()}")
    logging.getLogger("lm_eval").setLevel(logging.ERROR)

    limit = matmul_limit(arguments.device)
    measured = [
        measure(task, name, arguments.rows or rows, arguments.device, limit)
        for task, (name, rows) in WORK.items()
        if task in (arguments.tasks or WORK)
    ]
    print(f"Rows a second (share of the matrix-multiply limit, {limit / 1e9:.0f} GFLOP/s)\n")
    headers = ["work", "rows", "one-row loop", "stock, at its best", "ours", "ours / stock"]
    print(tabulate([line for line, _ in measured], headers, tablefmt="github"))
    differing = sum(count for _, count in measured)
    print(f"\nResults that differ from the loop's: {differing}")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
