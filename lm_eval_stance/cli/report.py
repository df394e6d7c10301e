"""`stance report`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path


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
    parser.set_defaults(run=_report)


def _report(arguments: Namespace) -> None:
    from lm_eval_stance.core.escaping import printable
    from lm_eval_stance.reporting import exports
    from lm_eval_stance.reporting.build import build_report

    for path in arguments.output:
        exports.check_output(path, overwrite=arguments.overwrite)
    report = build_report(arguments.folders)
    for note in report.skipped:
        print(f"skipped {printable(note)}", file=sys.stderr)
    if arguments.card:
        from lm_eval_stance.reporting.card import write_card

        write_card(report, arguments.card.expanduser())
        print(f"Wrote the scores to {arguments.card / 'README.md'}", file=sys.stderr)
    # First, since a pipe's reader may not wait for all the text.
    exports.write(report, arguments.output, overwrite=arguments.overwrite)
    print(exports.as_text(report), flush=True)
    for path in arguments.output:
        print(f"Wrote {path}", file=sys.stderr)
