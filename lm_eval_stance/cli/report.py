"""`stance report`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from lm_eval_stance.cli import options
from lm_eval_stance.core.escaping import printable


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("report", help="make a leaderboard and a report from lm-eval's output")
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="an .html, .csv, .md or .tex file, a .json submission, or a folder for the figures; "
        "repeat for several",
    )
    parser.add_argument(
        "--card", type=Path, metavar="ADAPTER", help="put that adapter's scores in its model card"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that is not an earlier report"
    )
    parser.set_defaults(run=_report, job="report")


def _report(arguments: Namespace) -> None:
    found = options.call(arguments)
    for note in found.skipped:
        print(f"skipped {printable(note)}", file=sys.stderr)
    print(found, flush=True)
    for path in (*arguments.output, *([arguments.card / "README.md"] if arguments.card else ())):
        print(f"Wrote {path}", file=sys.stderr)
