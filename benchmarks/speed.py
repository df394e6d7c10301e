"""Times our `hf` backend beside stock HFLM and llama.cpp, on the same requests.

python benchmarks/speed.py [--rows N] [--device cuda] [--no-stock] [TASK ...]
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
from lm_eval_stance.backends.linear import has_onednn, onednn_linear
from lm_eval_stance.harness.plugin import TASKS_FOLDER

SMOL, FLAN = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
WORK = {  # task: (model, rows)
    "semeval_fsp": (SMOL, 48),
    "semeval_fsp_ll": (SMOL, 48),
    "semeval_cot": (SMOL, 256),
    "semeval_coda": (SMOL, 64),
    "semeval_context_analyze_ll": (FLAN, 48),
    "semeval_context_analyze": (FLAN, 48),
}
# Rows at once. With one, the long prefix of `fsp` is read only once.
PEER_SLOTS = {"semeval_fsp": 1, "semeval_cot": 32, "semeval_coda": 32}


class RecordingLM(StanceHFLM):
    """Notes the requests that a task makes, later steps included, and their results and time."""

    def forget(self) -> None:
        self.calls: list[Call] = []
        self.results: list[Any] = []
        self.seconds = 0.0

    def generate_until(self, requests: list[Any], disable_tqdm: bool = True) -> list[str]:
        return self._noted("generate_until", requests)

    def loglikelihood(self, requests: list[Any], disable_tqdm: bool = True) -> list[Any]:
        return self._noted("loglikelihood", requests)

    def _noted(self, method: str, requests: list[Any]) -> list[Any]:
        seconds, results = timed(partial(getattr(super(), method), requests))
        self.calls.append((method, requests))
        self.results += results
        self.seconds += seconds
        return list(results)


def matmul_limit(device: str) -> float:
    """The best FLOP/s of a large fp32 matrix product. Many tries, as a machine starts slow."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    products = [lambda: (matrix @ matrix)[0, 0].item()]
    if device == "cpu" and has_onednn():
        products.append(lambda: onednn_linear(matrix, None, matrix)[0, 0].item())
    seconds = min(timed(product)[0] for product in products for _ in range(60))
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


def measure(
    task: str, name: str, rows: int, device: str, limit: float, *, with_stock: bool
) -> tuple[list[str], int]:
    """A line of the table, and how many results of transformers differ from ours."""
    ours = RecordingLM(name, device=device, dtype="float32", batch_size="auto")
    once = {"stance_protocol": "paper", "stance_reasoning_tokens": 256}  # so no step is redone
    tasks = TaskManager(include_path=str(TASKS_FOLDER), include_defaults=False, metadata=once)
    # The first is the warm-up. It is full size, as a process's first use of memory is slow.
    for each, count in (("semeval_fsp", 48), (task, rows)):
        ours.forget()
        lm_eval.evaluate(ours, tasks.load([f"stance_{each}"]), limit=count)

    model, tokenizer = ours.model, ours.tokenizer
    loop, engines = OneRowLoop(model, tokenizer), dict[str, Any]()
    if reasons := len(ours.calls) > 1:  # which small batches would take hours over
        sent = [request for _, requests in ours.calls for request in requests]
        for request, output in zip(sent, ours.results, strict=True):
            loop.note(request.args[0], output)
    else:
        engines["loop"] = loop
    for size in () if not with_stock else (32,) if reasons else (4, 16, rows):
        engines[f"batch {size}"] = HFLM(model, tokenizer=tokenizer, batch_size=size)
    if task in PEER_SLOTS:
        from llama_peer import LlamaCpp  # which only `make benchmark` installs

        engines["peer"] = LlamaCpp(model, tokenizer, PEER_SLOTS[task])
    seconds, differing = {"ours": ours.seconds}, {}
    for label, engine in engines.items():
        seconds[label], results = timed(partial(replay, engine, ours.calls))
        differing[label] = disagreements(results, ours.results)
    print(task, {label: round(each, 1) for label, each in seconds.items()}, file=sys.stderr)

    def speed(label: str) -> str:
        return f"{rows / seconds[label]:.3g} ({loop.needed_flops() / seconds[label] / limit:.0%})"

    stocks = [label for label in engines if label.startswith("batch")]
    stock, peer = min(stocks, key=seconds.__getitem__, default=""), ""
    if "peer" in engines:  # its 16-bit arithmetic settles some near ties the other way
        peer = f"{speed('peer')}; {differing.pop('peer')} of {len(ours.results)} texts differ"
    line = [f"{name.partition('/')[2]}, `{task}`", str(rows), stock and f"{speed(stock)}, {stock}"]
    line += [peer, speed("ours")]
    line += [
        f"{seconds[e] / seconds['ours']:.1f}x" if e in seconds else "" for e in (stock, "peer")
    ]
    return line, sum(differing.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(WORK))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-stock", dest="stock", action="store_false", help="it is the slowest")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - WORK.keys():
        parser.error(f"unknown task {unknown.pop()}")
    logging.getLogger("lm_eval").setLevel(logging.ERROR)

    limit = matmul_limit(arguments.device)
    measured = [
        measure(
            task, name, arguments.rows or rows, arguments.device, limit, with_stock=arguments.stock
        )
        for task, (name, rows) in WORK.items()
        if task in (arguments.tasks or WORK)
    ]
    print(f"Rows a second (share of the matrix-multiply limit, {limit / 1e9:.0f} GFLOP/s)\n")
    headers = ["work", "rows", "stock, at its best", "llama.cpp", "ours", "/ stock", "/ llama.cpp"]
    print(tabulate([line for line, _ in measured], headers, tablefmt="github"))
    differing = sum(count for _, count in measured)
    print(f"\nResults that differ between ours, stock and the loop: {differing}")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
