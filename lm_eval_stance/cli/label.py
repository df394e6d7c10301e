"""`stance label`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("label", help="label the posts in a table")
    add = parser.add_argument
    add(
        "posts",
        type=options.path,
        metavar="file",
        help="a table, JSON, or a post on each line; .gz and .zst too",
    )
    add("--output", type=options.path, metavar="FILE", help="CSV, TSV, JSON Lines, Parquet or xlsx")
    options.add_table_options(parser, many_targets=True)
    add("--id-column", metavar="NAME", help="each post's id, for --parent-column")
    add("--parent-column", metavar="NAME", help="the id of the post that each one replies to")
    add("--toward-parent", action="store_true", help="ask whether a reply agrees with its parent")
    add(
        "--stances",
        nargs="+",
        action="extend",
        default=[],
        metavar="STANCE",
        help="agree disagree, to call no post neutral",
    )
    add(
        "--extend",
        type=options.path,
        metavar="LABELLED",
        help="this file's labels before it changed, so that only new posts are asked about",
    )
    add("--model", help="a checkpoint, tfidf, target or majority (default: an NLI model)")
    add("--adapter", metavar="FOLDER", help="from stance finetune; it needs no --model")
    add(
        "--scheme",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="for a prompted model: one scheme, or several to vote (default: context_analyze)",
    )
    add("--demonstrations", metavar="FILE", help="labelled posts for fsp, or a dataset's name")
    add("--train", metavar="FILE", help="labelled posts for a baseline, or a dataset's name")
    add("--codebook", type=options.path, metavar="FILE", help="your rules, for model and coders")
    add(
        "--learn-from",
        nargs="+",
        action="extend",
        type=options.path,
        metavar="SHEET",
        help="first train on this filled-in sheet, which can still correct the labels",
    )
    options.add_coders(parser)
    add("--wording", type=options.path, metavar="FILE", help="your own prompts or hypotheses")
    add("--study", type=options.path, metavar="FILE", help="your own schemes and datasets")
    options.add_label_map(parser)
    add("--stance-column", default="stance", metavar="NAME", help="the new columns' name")
    add("--no-probabilities", action="store_false", dest="probabilities", help="leave them out")
    add("--calibrate", action="store_true", help="only if the stances are about equally common")
    add("--answer-tokens", type=options.positive, metavar="N")
    add("--reasoning-tokens", type=options.positive, metavar="N")
    options.add_model_options(parser)
    options.add_backend_options(parser)
    add("--dry-run", action="store_true", help="show the first posts and the size of the job")
    add("--overwrite", action="store_true", help="replace the output, or another job's progress")
    parser.set_defaults(run=_label, job="label")


def _label(arguments: Namespace) -> None:
    if not arguments.output and not arguments.dry_run:
        raise StanceError("Name the file to write with --output.")
    if text := str(options.call(arguments, shows_warnings=True)):
        print(text)
