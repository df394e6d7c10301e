"""`stance sweep`."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError

# Options that a plan takes with no parsing.
_AS_GIVEN = (
    "models",
    "limit",
    "backend",
    "apply_chat_template",
    "batch_size",
    "device",
    "server",
    "study",
    "probe",
)


class _AddModel(Action):
    def __call__(self, parser: ArgumentParser, found: Namespace, name: Any, *_: Any) -> None:
        found.models = [*(found.models or []), {"model": name, "adapters": []}]


class _AddAdapter(Action):
    def __call__(self, parser: ArgumentParser, found: Namespace, name: Any, *_: Any) -> None:
        if not found.models:
            found.models = [{"adapters": []}]
        found.models[-1]["adapters"].append(name)


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("sweep", help="run models on tasks, skipping what is finished")
    add = parser.add_argument
    add("file", nargs="?", help="a YAML sweep file, or `paper` for the paper's study")
    add(
        "--model",
        action=_AddModel,
        dest="models",
        metavar="NAME",
        help="a checkpoint, tfidf, target or majority; repeat for each",
    )
    add(
        "--adapter",
        action=_AddAdapter,
        help="run it on the --model before it or, with none, on its own base model",
    )
    add("--tasks", nargs="+", action="extend", metavar="NAME", help="tasks, groups or tags")
    add("--study", metavar="FILE", help="your own datasets and schemes (the default --tasks)")
    add(
        "--probe",
        action="store_true",
        help="also see how labels move under another target, and under harmless changes",
    )
    add("--output", type=Path, default=Path("runs"), metavar="FOLDER", help="default: runs")
    add("--limit", type=options.positive, metavar="N", help="score N rows of each task")
    options.add_model_options(parser)
    options.add_backend_options(parser)
    options.add_label_map(parser)
    add("--metadata", default="{}", metavar="JSON", help="as in lm_eval")
    add("--dry-run", action="store_true", help="print the size of the work that is left")
    parser.set_defaults(run=_sweep)


def _sweep(arguments: Namespace) -> None:
    from lm_eval_stance.backends.arguments import parse_pairs, quantizing
    from lm_eval_stance.evaluation.settings import TaskSettings
    from lm_eval_stance.evaluation.sweep.plan import load_plan
    from lm_eval_stance.evaluation.sweep.run import Sweep
    from lm_eval_stance.evaluation.sweep.scores import describe_scores
    from lm_eval_stance.evaluation.sweep.size import describe_size
    from lm_eval_stance.evaluation.task_names import TaskNames

    flags = {name: getattr(arguments, name) for name in _AS_GIVEN} | {
        "tasks": options.split_names(arguments.tasks or []),
        "model_args": parse_pairs(arguments.model_args) | quantizing(arguments.quantize),
        "gen_kwargs": parse_pairs(arguments.gen_kwargs, "--gen-kwargs"),
        "metadata": options.metadata(arguments.metadata),
        "label_map": arguments.label_map,
    }
    plan = load_plan(arguments.file, {name: value for name, value in flags.items() if value})
    study = {"stance_study": plan.study} if plan.study else {}
    settings = TaskSettings(plan.metadata | study, plan.gen_kwargs)
    names = TaskNames(settings.study)
    asked = [name.lower() for name in plan.tasks] or names.of_the_study
    if not asked:
        raise StanceError(f"{plan.study} has no datasets, so name some with --tasks.")
    models, tasks = plan.specs(), names.expand(asked)
    sweep = Sweep(arguments.output.expanduser(), plan.limit, settings, probe=plan.probe)
    if arguments.dry_run:
        print(describe_size(sweep, models, tasks))
        return

    outcomes = sweep.run(models, tasks)
    groups = {name: names.groups[name] for name in asked if name in names.groups}
    if scores := describe_scores(outcomes, groups):
        print(f"{scores}\n")
    failures = defaultdict(list)
    for outcome in outcomes:
        if outcome.error:
            failures[outcome.model.label, outcome.error].append(outcome.task)
    if len(failures) == 1 and all(outcome.error and not outcome.results for outcome in outcomes):
        raise StanceError(str(outcomes[0].error))
    for (model, error), own in failures.items():
        failed = own[0] if len(own) == 1 else f"{len(own)} tasks"
        print(f"FAILED {model} on {failed}: {error}", file=sys.stderr)
    if failures:
        count = sum(map(len, failures.values()))
        raise StanceError(f"{count} of {len(outcomes)} runs failed. Run it again to retry those.")
    print(f"All {len(outcomes)} runs are finished. Next: stance report {arguments.output}")
