"""`stance tasks`."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from lm_eval_stance.cli import options


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("tasks", help="check a study file, and write its lm-eval tasks")
    parser.add_argument("study", type=options.path, help="a YAML file of datasets and schemes")
    parser.add_argument("--output", required=True, type=options.path, metavar="FOLDER")
    parser.set_defaults(run=_tasks)


def _tasks(arguments: Namespace) -> None:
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
