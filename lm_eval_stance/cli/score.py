"""`stance score`."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from lm_eval_stance.cli import options


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("score", help="score a file of another system's predictions")
    add = parser.add_argument
    add(
        "predictions",
        type=options.path,
        metavar="file",
        help="a table with a row for each of the dataset's",
    )
    add("--dataset", required=True, metavar="NAME")
    add("--name", help="what the report calls the system (default: the file's name)")
    add("--output", type=options.path, default=Path("runs"), metavar="FOLDER", help="default: runs")
    add("--limit", type=options.positive, metavar="N", help="score the rows that a sweep's would")
    add(
        "--metadata",
        type=options.metadata,
        metavar="JSON",
        help="as in lm_eval, for the custom dataset",
    )
    add("--study", metavar="FILE", help="if the dataset is one of your own")
    add("--label-column", metavar="NAME", help="the answers (default: stance, label or prediction)")
    add("--text-column", metavar="NAME", help="needed if there is no id column")
    add("--target-column", metavar="NAME")
    options.add_file_options(parser)
    options.add_label_map(parser)
    parser.set_defaults(run=options.call_and_print, job="score")
