"""The options that say what to train on, which `stance finetune` and `stance data export` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError

if TYPE_CHECKING:
    from lm_eval_stance.datasets.dataset import Dataset
    from lm_eval_stance.prompts.wording import Wording


class TrainingData(NamedTuple):
    train: tuple["Dataset", ...]
    hold_out: "Dataset | None"
    wording: "Wording"
    metadata: dict[str, str]  # for the tasks that score on it


def add_options(parser: ArgumentParser) -> None:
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
    add("--max-rows", type=options.positive, metavar="N", help="show the model at most N rows")
    add("--seed", type=options.seed, default=0)
    add("--wording", type=Path, metavar="FILE", help="your own prompts or hypotheses")
    add("--study", type=Path, metavar="FILE", help="your own datasets and prompts")
    options.add_table_options(parser)
    add("--label-column", metavar="NAME", help="in your own file (default: stance or label)")
    options.add_label_map(parser)


def is_every_fold(arguments: Namespace) -> bool:
    if not arguments.train and not arguments.hold_out:
        raise StanceError("Say what to train on: --hold-out NAME, --hold-out all or --train NAMES.")
    return bool((arguments.hold_out or "").lower() == "all")


def chosen(arguments: Namespace, *, with_probabilities: bool = False) -> TrainingData:
    from lm_eval_stance.datasets.catalog import BENCHMARK, find_dataset
    from lm_eval_stance.datasets.gold_file import GoldFile
    from lm_eval_stance.evaluation.study import study_and_wording
    from lm_eval_stance.tables.settings import TableSettings

    study, wording = study_and_wording(arguments.study, arguments.wording)
    table, every_fold = TableSettings.among(vars(arguments)), is_every_fold(arguments)
    held = None if every_fold else arguments.hold_out
    files = {"stance_wording": arguments.wording, "stance_study": arguments.study}
    metadata = {key: str(path) for key, path in files.items() if path}

    def dataset(name: str) -> "Dataset":
        if study and name.lower() in study.dataset_names:
            # Until it is scored, its labels may be a model's.
            return study.dataset(name.lower(), scored=every_fold)
        if not Path(name).suffix:
            return find_dataset(name)
        if name == held:
            given = {"file": name, **vars(table)}
            metadata.update({f"stance_{key}": value for key, value in given.items() if value})
        file = GoldFile(
            options.path(name), table, option="--{}", with_probabilities=with_probabilities
        )
        return file.dataset(name, scored=False)

    names = [
        name
        for given in arguments.train or BENCHMARK
        for name in ([given] if options.path(given).is_file() else options.split_names([given]))
    ]
    found = {name: dataset(name) for name in dict.fromkeys([*names, held]) if name}
    train = tuple(dict.fromkeys(found[name] for name in names))
    return TrainingData(train, found.get(held or ""), wording, metadata)
