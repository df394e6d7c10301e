"""`stance finetune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from lm_eval_stance.cli import options


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("finetune", help="train an adapter")
    add = parser.add_argument
    add("--model", help="the base model, by name or folder (default: the NLI model of `label`)")
    add("--adapter", metavar="FOLDER", help="an adapter to train further")
    add("--output", required=True, type=Path, metavar="FOLDER", help="where the adapter goes")
    options.add_training_data(parser)
    add("--seeds", type=options.positive, metavar="N", help="train N adapters, and score each")
    options.add_model_options(parser)
    add(
        "--no-probabilities",
        action="store_false",
        dest="probabilities",
        help="learn from the labels of a `stance label` file, and not its probabilities",
    )
    add("--precision", choices=("auto", "bf16", "fp16", "fp32"), default="auto")
    add(
        "--rows-at-once",
        type=options.positive,
        default=4,
        metavar="N",
        help="rows in one pass on one device; it sets memory and speed, not the batch size",
    )
    add(
        "--gradient-checkpointing",
        action="store_true",
        help="less memory, for about a third more time (--quantize turns it on)",
    )
    add(
        "--limit",
        type=options.positive,
        metavar="N",
        help="with --seeds or --hold-out all: score N rows",
    )
    add("--overwrite", action="store_true", help="replace an adapter or an unfinished run")
    parser.set_defaults(run=_finetune, job="finetune")


def _finetune(arguments: Namespace) -> None:
    found = options.call(arguments)
    # A lone run has said all of it already, as it finished.
    if found.text and found.files != [arguments.output.expanduser()]:
        print(found)
