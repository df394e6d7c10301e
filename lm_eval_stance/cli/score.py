"""`stance score`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from lm_eval_stance.cli import options


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("score", help="score a file of another system's predictions")
    add = parser.add_argument
    add("file", type=options.path, help="a table with a row for each of the dataset's")
    add("--dataset", required=True, metavar="NAME")
    add("--name", help="what the report calls the system (default: the file's name)")
    add("--output", type=options.path, default=Path("runs"), metavar="FOLDER", help="default: runs")
    add("--limit", type=options.positive, metavar="N", help="score the rows that a sweep's would")
    add("--metadata", default="{}", metavar="JSON", help="as in lm_eval, for the custom dataset")
    add("--study", metavar="FILE", help="if the dataset is one of your own")
    add("--label-column", metavar="NAME", help="the answers (default: stance, label or prediction)")
    add("--text-column", metavar="NAME", help="needed if there is no id column")
    add("--target-column", metavar="NAME")
    options.add_file_options(parser)
    options.add_label_map(parser)
    parser.set_defaults(run=_score)


def _score(arguments: Namespace) -> None:
    from lm_eval_stance.evaluation.score import score_file
    from lm_eval_stance.evaluation.settings import TaskSettings
    from lm_eval_stance.tables.settings import TableSettings

    study = {"stance_study": arguments.study} if arguments.study else {}
    print(
        score_file(
            arguments.file,
            TableSettings.among(vars(arguments)),
            arguments.name or arguments.file.stem,
            arguments.dataset,
            TaskSettings(options.metadata(arguments.metadata) | study, {}),
            arguments.limit,
            arguments.output,
        )
    )
    print(f"Next: stance report {arguments.output}")
