"""The scores that a sweep ends by printing."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from tabulate import tabulate

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.evaluation.probes import TARGET
from lm_eval_stance.evaluation.sweep.run import Outcome
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.evaluation.task_results import TaskResult, read_run
from lm_eval_stance.predictors.kinds import unprompted_schemes

_Z = 1.96


def describe_scores(outcomes: Sequence[Outcome], groups: Mapping[str, Sequence[TaskName]]) -> str:
    """A table of the sweep's scores.

    `groups` are those that were asked for. Each gets its mean, for a model that has it all.
    """
    by_model: dict[int, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_model[id(outcome.model)].append(outcome)
    table, probed, plain = [], [], unprompted_schemes()
    for own in by_model.values():
        label, found = printable(own[0].model.label), {}
        for task, path in ((each.task, each.results) for each in own if each.results):
            run = found[task] = read_run(path)
            table.append([label, str(task), *_cells([run])])
            for language, metric in run.language_metrics.items():
                table.append([label, f"{task} in {language}", "", with_margin([run], metric), ""])
            if probes := run.record.probes:
                shown = {name: str(each) for name, each in probes.items()}
                swapped = {f"macro-F1 with an {TARGET}": f"{probes[TARGET].macro_f1:.3f}"}
                probed.append({"model": label, "task": str(task)} | shown | swapped)
        # A model that is not prompted has one task a dataset, whatever the scheme.
        by_dataset = {
            task.dataset: scores for task, scores in found.items() if task.scheme in plain
        }
        for name, tasks in groups.items():
            parts = [found.get(task) or by_dataset.get(task.dataset) for task in tasks]
            if all(parts):
                table.append([label, f"{name} (mean)", *_cells(list(filter(None, parts)))])
    headers = ["model", "task", "rows", "macro-F1 ± 95%", "valid"]
    text = tabulate(table, headers, disable_numparse=True) if table else ""
    if probed:
        text += "\n\nThe share of labels that moved, among the rows that each probe changed:\n\n"
        text += tabulate(probed, "keys", disable_numparse=True)
    return text


def _cells(runs: Sequence[TaskResult]) -> list[str]:
    rows = sum(run.record.tally.rows for run in runs)
    return [f"{rows:,}", with_margin(runs), f"{fmean(run.score('valid_rate') for run in runs):.3f}"]


def with_margin(runs: Sequence[TaskResult], metric: str = "macro_f1") -> str:
    """The runs' mean score ± half of its 95% interval."""
    mean = f"{fmean(run.score(metric) for run in runs):.3f}"
    errors = [error for run in runs if (error := run.standard_error(metric)) is not None]
    margin = f" ± {_Z * math.hypot(*errors) / len(runs):.3f}"
    return mean + margin if len(errors) == len(runs) else mean
