"""`stance data list`, `fetch`, `export` and `example`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.api.arguments import split_names
from lm_eval_stance.cli.options import add_training_data, call_and_print, path


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    data = add_parser("data", help="list or download the datasets")
    actions = data.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="show each dataset's source, terms, size and status")
    listing.set_defaults(run=_list)
    fetch = actions.add_parser("fetch", help="download datasets, replacing damaged files")
    fetch.add_argument("names", nargs="+", metavar="NAME")
    fetch.add_argument(
        "--accept-terms", action="store_true", help="accept the terms that `stance data list` shows"
    )
    fetch.set_defaults(run=_fetch)
    export = actions.add_parser("export", help="write our trainer's examples, for another trainer")
    add_training_data(export)
    export.add_argument("--output", required=True, type=path, metavar="FILE", help="a .jsonl file")
    export.add_argument("--chat", action="store_true", help="messages, not prompt and completion")
    export.add_argument("--overwrite", action="store_true", help="replace the file")
    export.set_defaults(run=call_and_print, job="export")
    example = actions.add_parser("example", help="write an invented study to try the commands on")
    example.add_argument("folder", type=path)
    example.set_defaults(run=_example)


def _list(_: Namespace) -> None:
    from tabulate import tabulate

    from lm_eval_stance.datasets import store
    from lm_eval_stance.datasets.catalog import DATASETS

    folder, table = store.data_folder(), []
    for each in DATASETS.values():
        about = [each.credit, each.terms]
        if each.files:
            about[0] += f", copy at github.com/{'/'.join(each.files[0].urls[0].split('/')[3:5])}"
        if each.needs_acceptance:
            about.append("needs --accept-terms")
        if each.paper:
            about.append(f"cite: {each.paper}")
        if not each.is_scored:
            about.append("for training only")
        status = store.status(each, folder)
        table.append((each.name, status, f"{each.rows:,}", each.megabytes, "\n".join(about)))
    headers = ("name", "status", "rows", "MB", "source and terms")
    print(f"Data folder: {folder}\n")
    print(tabulate(table, headers, colalign=("left", "left", "right", "right"), floatfmt=".1f"))


def _fetch(arguments: Namespace) -> None:
    from lm_eval_stance.datasets import store
    from lm_eval_stance.datasets.catalog import find_dataset

    folder = store.data_folder()
    for dataset in [find_dataset(name) for name in split_names(arguments.names)]:
        if dataset.needs_acceptance and arguments.accept_terms:
            print(f"{dataset.name}: you accept that {dataset.terms}")
        store.fetch(dataset, folder, accept_terms=arguments.accept_terms)
        print(f"{dataset.name}: present and verified")


def _example(arguments: Namespace) -> None:
    from lm_eval_stance.example.study import FILES, write_example

    write_example(arguments.folder)
    print(f"Wrote {', '.join(FILES)} to {arguments.folder}. The posts and answers are invented.")
