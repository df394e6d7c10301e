"""Options that several commands share."""

import json
import sys
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import lm_eval_stance
from lm_eval_stance.api.arguments import StanceWarning
from lm_eval_stance.backends.arguments import QUANTIZATIONS
from lm_eval_stance.core.errors import StanceError


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model-args",
        "--model_args",
        default="",
        metavar="KEY=VALUE,...",
        help="more of lm-eval's model arguments, such as dtype=float32 or revision=COMMIT",
    )
    parser.add_argument(
        "--apply-chat-template",
        "--apply_chat_template",
        action="store_true",
        help="put each prompt into the model's chat template",
    )
    parser.add_argument(
        "--quantize",
        choices=QUANTIZATIONS,
        type=str.lower,
        help="load a large model in less memory",
    )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_backend_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        help="an OpenAI-compatible server that has the model; its key goes in STANCE_API_KEY",
    )
    parser.add_argument(
        "--gen-kwargs",
        "--gen_kwargs",
        default="",
        metavar="KEY=VALUE,...",
        help="decoding settings, such as reasoning_effort=low for a server",
    )
    parser.add_argument("--backend", help="lm-eval's --model, such as vllm (default: hf)")
    parser.add_argument("--batch-size", "--batch_size", metavar="N", help="default: auto")


def add_table_options(parser: ArgumentParser, *, many_targets: bool = False) -> None:
    add = parser.add_argument_group("reading your own file").add_argument
    add("--text-column", metavar="NAME", help="or a path into JSON, as record.text (default: text)")
    toward = "what the stance is toward, in every row"
    if many_targets:
        add("--target", action="append", metavar="TEXT", help=f"{toward}; repeat for several")
    else:
        add("--target", metavar="TEXT", help=toward)
    add("--target-column", metavar="NAME", help="or the column that says so")
    add("--context-column", metavar="NAME", help="the post that each one replies to")
    add("--words", metavar="PAIR", help="for/against (the default) or supports/denies")
    add("--target-field", metavar="NAME", help="what a prompt calls the target, such as policy")
    add_file_options(parser)


def add_file_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--sheet", metavar="NAME", help="which sheet of a workbook")
    add("--encoding", metavar="NAME", help="if it is not UTF-8, UTF-16 or Windows-1252")


def add_label_map(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--label-map",
        default="",
        metavar="LABEL=STANCE,...",
        help="what unusual labels mean, such as 1=agree,-1=disagree,0=neutral",
    )


def add_sheet_options(parser: ArgumentParser) -> None:
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a filled-in workbook")
    add_coders(parser)
    add_label_map(parser)


def add_coders(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--coders",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="the coders' columns, or their sheets (default: all that hold stances)",
    )


def add_date_order(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dates", choices=("day-first", "month-first"), help="how to read 03/04/2024, if in doubt"
    )


def add_training_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--hold-out", metavar="NAME", help="train on the other datasets; `all` does each in turn")
    add(
        "--train",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="datasets, or your labelled files",
    )
    add("--recipe", help="default, paper or a YAML file")
    add("--max-rows", type=positive, metavar="N", help="show the model at most N rows")
    add("--seed", type=seed, default=0)
    add("--wording", type=path, metavar="FILE", help="your own prompts or hypotheses")
    add("--study", type=path, metavar="FILE", help="your own datasets and prompts")
    add_table_options(parser)
    add("--label-column", metavar="NAME", help="in your own file (default: stance or label)")
    add_label_map(parser)


def call(arguments: Namespace, *, shows_warnings: bool = False) -> Any:
    """Runs the job that a command stands for, with its options as the keywords.

    Most results print their own caveats, so those are not shown twice.
    """
    keywords = {
        k: v for k, v in vars(arguments).items() if k not in ("run", "job", "options_given")
    }
    job = getattr(lm_eval_stance, arguments.job)
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def show(message: Any, category: type[Warning], *where: Any) -> None:
            if category is not StanceWarning:
                usual(message, category, *where)
            elif shows_warnings:
                print(f"warning: {message}", file=sys.stderr)

        warnings.showwarning = show  # type: ignore[assignment]
        warnings.simplefilter("always", StanceWarning)
        return job(**keywords)


def call_and_print(arguments: Namespace) -> None:
    print(call(arguments))


def metadata(text: str) -> dict[str, Any]:
    from lm_eval_stance.core.settings_files import once_each

    try:
        return dict(json.loads(text, object_pairs_hook=partial(once_each, where="--metadata")))
    except (TypeError, ValueError):
        raise StanceError("""--metadata takes JSON, such as '{"key": 1}'.""") from None


def path(text: str) -> Path:
    return Path(text).expanduser()


def positive(text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(digits)


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"must be a whole number from 0 to {2**32 - 1}, not {text!r}")
    return int(text)
