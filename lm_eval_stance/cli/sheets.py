"""`stance sample` and `stance coders`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    sample = add_parser("sample", help="draw random rows for people to check")
    add = sample.add_argument
    add("file", type=options.path, help="the output of stance label")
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
    add("--extend", type=options.path, metavar="SHEET", help="start with its rows and answers")
    add("--codebook", type=options.path, metavar="FILE", help="default: that of stance label")
    add("--seed", type=options.seed, help="default: 0")
    options.add_sheet_options(sample)
    options.add_date_order(sample)
    sample.set_defaults(run=_sample)

    coders = add_parser("coders", help="measure how far coders agree")
    add = coders.add_argument
    add(
        "sheets", nargs="+", type=options.path, help="one for each coder, or one with their columns"
    )
    add("--output", type=options.path, metavar="SHEET", help="their disagreements, to be settled")
    options.add_sheet_options(coders)
    coders.set_defaults(run=_coders)


def _points(text: str) -> float:
    return float(text.removeprefix("±").removesuffix("%").replace(",", "."))


def _sample(arguments: Namespace) -> None:
    from lm_eval_stance.estimation.labelled_file import LabelledFile
    from lm_eval_stance.labelling.codebook import read_codebook

    output = arguments.output
    if not output and arguments.margin is None:
        raise StanceError("Name the sheet to write with --output.")
    if output and output.exists():
        raise StanceError(
            f"{output} already exists, and may hold someone's work. Name another. To add rows to a "
            "sheet, give it as --extend."
        )
    labelled = LabelledFile.open(arguments.file)
    from lm_eval_stance.estimation.sheets.sampling import (
        Asked,
        draw_sheet,
    )  # pandas is slow to import

    asked = Asked(
        arguments.rows,
        arguments.seed,
        arguments.strata,
        arguments.margin,
        arguments.extend and options.answers([arguments.extend], arguments),
        arguments.codebook and read_codebook(arguments.codebook),
        arguments.dates,
    )
    sheet, notes, caveats = draw_sheet(labelled, asked)
    notes += caveats
    if output:
        sheet.write(output)
        kept = f", with the answers of {arguments.extend}" if arguments.extend else ""
        notes += [
            f"Wrote {len(sheet.rows):,} random rows to {output}{kept}.",
            "Fill in its stance column from the top, with agree, disagree or neutral. Then run:",
            f"stance shares {arguments.file} --checked {output}",
        ]
    print("\n".join(notes))


def _coders(arguments: Namespace) -> None:
    from lm_eval_stance.estimation.sheets.coders import describe_coders, sheet_to_settle

    answers = options.answers(arguments.sheets, arguments)
    found = describe_coders(answers)
    if arguments.output:
        sheet = sheet_to_settle(answers)
        sheet.write(arguments.output)
        print(f"Wrote {len(sheet.rows):,} rows to {arguments.output}. Fill in settled, and give")
        print(f"--checked {' '.join(map(str, [*arguments.sheets, arguments.output]))}\n")
    print(found)
