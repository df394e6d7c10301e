"""`stance shares` and `stance regress`."""

from argparse import ArgumentParser
from collections.abc import Callable

from lm_eval_stance.cli import options


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    shares = add_parser("shares", help="estimate each stance's share, corrected by checked rows")
    _add_inputs(shares)
    shares.add_argument(
        "--by",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="give shares within each value, and compare them; a date takes :day, :week, :month "
        "or :year",
    )
    _add_outputs(shares)
    shares.set_defaults(run=options.call_and_print, job="shares")

    regress = add_parser("regress", help="fit a regression, corrected by checked rows")
    _add_inputs(regress)
    add = regress.add_argument
    add("--formula", required=True, help='such as "disagree ~ party + age + month(created)"')
    add("--cluster", metavar="COLUMN", help="such as the author, whose posts are not independent")
    add(
        "--family", choices=("logistic", "linear", "poisson"), help="default: logistic for a stance"
    )
    add("--target", metavar="TEXT", help="use only the rows with this target")
    _add_outputs(regress)
    regress.set_defaults(run=options.call_and_print, job="regress")


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "labelled",
        nargs="+",
        type=options.path,
        metavar="file",
        help="the output of stance label, or one for each model; with --predicted, any table",
    )
    parser.add_argument(
        "--checked",
        nargs="+",
        action="extend",
        type=options.path,
        metavar="SHEET",
        help="the filled-in sheet, or one for each coder and one that settles their differences",
    )
    add = parser.add_argument_group("labels that were made elsewhere").add_argument
    add("--predicted", nargs="+", action="extend", default=[], metavar="COLUMN", help="a model's")
    add("--human", metavar="COLUMN", help="people's, blank where a row was not coded")
    add("--chance", metavar="COLUMN", help="each row's chance of being coded, or equal")
    add("--target-column", metavar="COLUMN", help="each row's target")
    add = parser.add_argument_group("which posts count").add_argument
    add("--where", metavar="CONDITION", help='such as "year >= 2024"')
    add(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="CLASS",
        help="such as irrelevant",
    )
    add("--weight", metavar="COLUMN", help="count each post by it, as by likes")
    add("--unit", metavar="COLUMN", help="count each of its values once, as each author")
    options.add_sheet_options(parser)
    options.add_date_order(parser)


def _add_outputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        nargs="+",
        action="extend",
        default=[],
        type=options.path,
        metavar="FILE",
        help="a table (csv, xlsx, md, tex) or a figure (png, svg, pdf)",
    )
    parser.add_argument(
        "--replication",
        type=options.path,
        metavar="FILE",
        help="a table with no post's text, which gives the same figures",
    )
    parser.add_argument("--methods", action="store_true", help="print a paragraph for a paper")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
