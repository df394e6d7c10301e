"""The `stance` entry point."""

import io
import os
import sys
from collections.abc import Sequence

from lm_eval_stance.cli import data, finetune, label, report, score, shares, sheets, sweep, tasks
from lm_eval_stance.cli.parser import Parser
from lm_eval_stance.core.errors import StanceError, secrets_hidden


def build_parser() -> Parser:
    parser = Parser(prog="stance", description="The stance benchmark's tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (data, tasks, finetune, sweep, score, report, label, sheets, shares):
        module.add_commands(commands.add_parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and gives its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows console may lack a post's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with secrets_hidden():
            arguments = build_parser().parse_args(argv)
            arguments.run(arguments)
    except StanceError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`. Python would fail again as it flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
