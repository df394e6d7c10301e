"""`stance sweep`."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


class _AddModel(Action):
    def __call__(self, parser: ArgumentParser, found: Namespace, name: Any, *_: object) -> None:
        found.model = [*(found.model or []), {"model": name, "adapters": []}]


class _AddAdapter(Action):
    def __call__(self, parser: ArgumentParser, found: Namespace, name: Any, *_: object) -> None:
        if not found.model:
            found.model = [{"adapters": []}]
        found.model[-1]["adapters"].append(name)


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("sweep", help="run models on tasks, skipping what is finished")
    add = parser.add_argument
    add("file", nargs="?", help="a YAML sweep file, or `paper` for the paper's study")
    add(
        "--model",
        action=_AddModel,
        metavar="NAME",
        help="a checkpoint, tfidf, target or majority; repeat for each",
    )
    add(
        "--adapter",
        action=_AddAdapter,
        help="run it on the --model before it or, with none, on its own base model",
    )
    add("--tasks", nargs="+", action="extend", metavar="NAME", help="tasks, groups or tags")
    add("--study", metavar="FILE", help="your own datasets and schemes (the default --tasks)")
    add(
        "--probe",
        action="store_true",
        help="also see how labels move under another target, and under harmless changes",
    )
    add("--output", type=Path, default=Path("runs"), metavar="FOLDER", help="default: runs")
    add("--limit", type=options.positive, metavar="N", help="score N rows of each task")
    options.add_model_options(parser)
    options.add_backend_options(parser)
    options.add_label_map(parser)
    add("--metadata", type=options.metadata, metavar="JSON", help="as in lm_eval")
    add("--dry-run", action="store_true", help="print the size of the work that is left")
    parser.set_defaults(run=_sweep, job="sweep")


def _sweep(arguments: Namespace) -> None:
    scores = options.call(arguments)
    if scores.text:
        print(scores.text)
    for failure in scores.failures:
        print(f"FAILED {failure}", file=sys.stderr)
    if failed := scores.failed_runs:
        total = failed + len(scores.files)
        raise StanceError(f"{failed} of {total} runs failed. Run it again to retry those.")
