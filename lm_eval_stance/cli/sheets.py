"""`stance sample` and `stance coders`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    sample = add_parser("sample", help="draw random rows for people to check")
    add = sample.add_argument
    add("labelled", type=options.path, metavar="file", help="the output of stance label")
    add("--output", type=options.path, metavar="SHEET")
    add(
        "--rows",
        type=options.positive,
        help="default: 200, or 30 for each stratum and target if that is more",
    )
    add(
        "--strata",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="give each of these groups enough rows; a date takes :day, :week, :month or :year",
    )
    add("--margin", type=_points, metavar="POINTS", help="say how many rows that precision needs")
    add("--weight", metavar="COLUMN", help="draw for an estimate with that --weight")
    add("--unit", metavar="COLUMN", help="draw for an estimate with that --unit")
    add("--extend", type=options.path, metavar="SHEET", help="start with its rows and answers")
    add("--codebook", type=options.path, metavar="FILE", help="default: that of stance label")
    add("--seed", type=options.seed, help="default: 0")
    options.add_sheet_options(sample)
    options.add_date_order(sample)
    sample.set_defaults(run=_sample, job="sample")

    coders = add_parser("coders", help="measure how far coders agree")
    add = coders.add_argument
    add(
        "sheets", nargs="+", type=options.path, help="one for each coder, or one with their columns"
    )
    add("--output", type=options.path, metavar="SHEET", help="their disagreements, to be settled")
    options.add_sheet_options(coders)
    coders.set_defaults(run=options.call_and_print, job="coders")


def _points(text: str) -> float:
    return float(text.removeprefix("±").removesuffix("%").replace(",", "."))


def _sample(arguments: Namespace) -> None:
    if not arguments.output and arguments.margin is None:
        raise StanceError("Name the sheet to write with --output.")
    print(options.call(arguments).summary())
