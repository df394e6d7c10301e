"""`stance data list`, `fetch`, `export` and `example`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import training_data
from lm_eval_stance.cli.options import path, split_names
from lm_eval_stance.core.errors import StanceError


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
    training_data.add_options(export)
    export.add_argument("--output", required=True, type=path, metavar="FILE", help="a .jsonl file")
    export.add_argument("--chat", action="store_true", help="messages, not prompt and completion")
    export.add_argument("--overwrite", action="store_true", help="replace the file")
    export.set_defaults(run=_export)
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


def _export(arguments: Namespace) -> None:
    import json
    import shlex

    from lm_eval_stance.tables.table import check_replaceable
    from stance_finetune.export import exported_rows, write_examples
    from stance_finetune.mix import training_pool
    from stance_finetune.recipe import load_recipe

    if training_data.is_every_fold(arguments):
        raise StanceError("An export is one file, so give --hold-out one dataset.")
    if arguments.output.suffix.lower() != ".jsonl":
        raise StanceError(f"Cannot write {arguments.output}: the name must end in .jsonl.")
    inputs = [path(name) for name in (*(arguments.train or ()), arguments.hold_out) if name]
    check_replaceable(arguments.output, inputs, overwrite=arguments.overwrite)
    data, recipe = training_data.chosen(arguments), None
    if arguments.recipe or arguments.max_rows:
        recipe = load_recipe(arguments.recipe or "default", for_encoder=False)
        recipe = recipe.model_copy(update={"max_rows": arguments.max_rows or recipe.max_rows})
    pool = training_pool([each for each in data.train if each != data.hold_out], data.hold_out)
    rows = exported_rows(pool, recipe, arguments.seed)
    write_examples(rows, data.wording, arguments.output, chat=arguments.chat)
    declared = shlex.quote(json.dumps({"stance_trained_on": [each.name for each in pool]}))
    template = " --apply_chat_template" if arguments.chat else ""
    print(f"Wrote {len(rows):,} examples to {arguments.output}. The datasets' terms cover them.")
    print(f"To score what you train on them, give lm_eval --metadata {declared}{template}")


def _example(arguments: Namespace) -> None:
    from lm_eval_stance.example.study import FILES, write_example

    write_example(arguments.folder)
    print(f"Wrote {', '.join(FILES)} to {arguments.folder}. The posts and answers are invented.")
