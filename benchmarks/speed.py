"""Times our `hf` backend beside stock HFLM and llama.cpp, on the same requests.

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
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lm_eval
import torch
from gguf_file import write_gguf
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
    "semeval_cot": (SMOL, 32),
    "semeval_coda": (SMOL, 16),
    "semeval_context_analyze_ll": (FLAN, 48),
    "semeval_context_analyze": (FLAN, 48),
}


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


class LlamaCpp:
    """One sequence at a time, keeping what it shares with the last one, as that library does."""

    def __init__(self, model: Any, tokenizer: Any, device: str) -> None:
        from llama_cpp import Llama

        threads = torch.get_num_threads()
        with TemporaryDirectory() as folder:
            self._llama = Llama(
                str(write_gguf(model.cpu(), tokenizer, Path(folder, "model.gguf"))),
                n_ctx=2048,
                n_threads=threads,
                n_threads_batch=threads,
                n_gpu_layers=0 if device == "cpu" else -1,
                flash_attn=True,
                use_mmap=False,
                verbose=False,
            )
        model.to(device)

    def generate_until(self, requests: list[Any]) -> list[str]:
        replies = (
            self._llama(
                prompt, max_tokens=asked["max_gen_toks"], stop=asked["until"], temperature=0
            )
            for prompt, asked in (request.args for request in requests)
        )
        return [reply["choices"][0]["text"] for reply in replies]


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


def measure(task: str, name: str, rows: int, device: str, limit: float) -> tuple[list[str], int]:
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
    for size in (rows,) if reasons else (4, 16, rows):
        engines[f"batch {size}"] = HFLM(model, tokenizer=tokenizer, batch_size=size)
    if name == SMOL and not task.endswith("_ll"):
        engines["peer"] = LlamaCpp(model, tokenizer, device)
    seconds, differing = {"ours": ours.seconds}, {}
    for label, engine in engines.items():
        seconds[label], results = timed(partial(replay, engine, ours.calls))
        differing[label] = disagreements(results, ours.results)
    print(task, {label: round(each, 1) for label, each in seconds.items()}, file=sys.stderr)

    def speed(label: str) -> str:
        return f"{rows / seconds[label]:.3g} ({loop.needed_flops() / seconds[label] / limit:.0%})"

    stock = min((label for label in engines if label.startswith("batch")), key=seconds.__getitem__)
    peer = ""
    if "peer" in engines:  # its 16-bit arithmetic settles some near ties the other way
        peer = f"{speed('peer')}; {differing.pop('peer')} of {len(ours.results)} texts differ"
    line = [f"{name.partition('/')[2]}, `{task}`", str(rows), f"{speed(stock)}, {stock}", peer]
    line += [speed("ours"), f"{seconds[stock] / seconds['ours']:.1f}x"]
    return line, sum(differing.values())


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
    headers = ["work", "rows", "stock, at its best", "llama.cpp", "ours", "ours / stock"]
    print(tabulate([line for line, _ in measured], headers, tablefmt="github"))
    differing = sum(count for _, count in measured)
    print(f"\nResults that differ between ours, stock and the loop: {differing}")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
