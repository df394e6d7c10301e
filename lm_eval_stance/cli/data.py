"""`stance data list` and `stance data fetch`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from tabulate import tabulate

from lm_eval_stance.cli.options import split_names
from lm_eval_stance.datasets import store
from lm_eval_stance.datasets.catalog import DATASETS, find_dataset
from lm_eval_stance.datasets.dataset import Dataset


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    data = add_parser("data", help="list or download the datasets")
    actions = data.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="show each dataset's source, terms, size and status")
    listing.set_defaults(run=_list)
    fetch = actions.add_parser("fetch", help="download datasets, replacing damaged files")
    fetch.add_argument("names", nargs="+", metavar="NAME", help=", ".join(DATASETS))
    fetch.add_argument(
        "--accept-terms", action="store_true", help="accept the terms that `stance data list` shows"
    )
    fetch.set_defaults(run=_fetch)


def _list(_: Namespace) -> None:
    folder = store.data_folder()
    table = [
        (each.name, store.status(each, folder), f"{each.rows:,}", each.megabytes, _about(each))
        for each in DATASETS.values()
    ]
    headers = ("name", "status", "rows", "MB", "source and terms")
    print(f"Data folder: {folder}\n")
    print(tabulate(table, headers, colalign=("left", "left", "right", "right"), floatfmt=".1f"))


def _about(dataset: Dataset) -> str:
    source = dataset.credit
    if dataset.files:
        source += f", copy at github.com/{'/'.join(dataset.files[0].urls[0].split('/')[3:5])}"
    return f"{source}\n{dataset.terms}" + "\nneeds --accept-terms" * dataset.needs_acceptance


def _fetch(arguments: Namespace) -> None:
    folder = store.data_folder()
    for dataset in [find_dataset(name) for name in split_names(arguments.names)]:
        if dataset.needs_acceptance and arguments.accept_terms:
            print(f"{dataset.name}: you accept that {dataset.terms}")
        store.fetch(dataset, folder, accept_terms=arguments.accept_terms)
        print(f"{dataset.name}: present and verified")
