"""`stance tasks`."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("tasks", help="check a study file, and write its lm-eval tasks")
    parser.add_argument(
        "study", nargs="?", type=options.path, help="a YAML file of datasets and schemes"
    )
    parser.add_argument("--output", type=options.path, metavar="FOLDER")
    parser.add_argument("--path", action="store_true", help="print the folder of our own tasks")
    parser.set_defaults(run=_tasks)


def _tasks(arguments: Namespace) -> None:
    if arguments.path and not (arguments.study or arguments.output):
        from lm_eval_stance.harness.plugin import TASKS_FOLDER

        print(TASKS_FOLDER)
        return
    if arguments.path or not (arguments.study and arguments.output):
        raise StanceError("Give a study file and --output FOLDER, or --path alone.")
    from lm_eval_stance.evaluation.study import Study
    from lm_eval_stance.harness.task_files import write_study_files

    study = Study(arguments.study)
    names = write_study_files(study, arguments.output)
    dataset = (study.dataset_names or ["semeval"])[0]
    scheme = (study.wording.own_schemes or ["context_analyze"])[0]
    print(f"Wrote {len(names)} tasks to {arguments.output}. For example:")
    print(
        f"lm_eval --model hf --model_args pretrained=NAME --include_path "
        f"{shlex.quote(str(arguments.output))} --tasks stance_{dataset}_{scheme}"
    )
