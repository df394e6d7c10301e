"""`stance sample` and `stance shares`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options
from lm_eval_stance.core.stances import Stance


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    sample = add_parser("sample", help="draw random rows for people to check")
    sample.add_argument("file", type=options.path, help="the output of stance label")
    sample.add_argument("--output", required=True, type=options.path, metavar="FILE")
    sample.add_argument("--rows", type=options.positive, default=200, help="default: 200")
    sample.add_argument("--seed", type=options.seed, default=0)
    sample.set_defaults(run=_sample)

    shares = add_parser("shares", help="estimate each stance's share, corrected by checked rows")
    shares.add_argument("file", type=options.path, help="the output of stance label")
    shares.add_argument("--checked", type=options.path, metavar="FILE", help="the filled-in sheet")
    shares.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also give the shares within each value; repeat to cross several columns",
    )
    shares.add_argument("--sheet", metavar="NAME", help="which sheet of the checked workbook")
    options.add_label_map(shares)
    shares.set_defaults(run=_shares)


def _sample(arguments: Namespace) -> None:
    from lm_eval_stance.estimation.labelled_file import LabelledFile
    from lm_eval_stance.estimation.sheet import write_sheet

    labelled = LabelledFile(arguments.file)
    count = write_sheet(labelled, arguments.output, arguments.rows, arguments.seed)
    print(f"Wrote {count:,} random rows to {arguments.output}.")
    print("Fill in its stance column from the top, with agree, disagree or neutral. Then run:")
    print(f"stance shares {arguments.file} --checked {arguments.output}")


def _shares(arguments: Namespace) -> None:
    from lm_eval_stance.estimation.labelled_file import LabelledFile
    from lm_eval_stance.estimation.shares import describe_shares
    from lm_eval_stance.estimation.sheet import read_sheet
    from lm_eval_stance.tables.label_reader import LabelReader

    people: dict[int, Stance]
    labelled, people, blank = LabelledFile(arguments.file), {}, 0
    if arguments.checked:
        labels = LabelReader(arguments.label_map)
        people, blank = read_sheet(labelled, arguments.checked, labels, arguments.sheet)
    print(describe_shares(labelled, people, arguments.by))
    if blank:
        print(f"The last {blank:,} rows of the draw have no stance. Those before them were used.")
