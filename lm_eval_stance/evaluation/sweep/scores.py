"""The scores that a sweep ends by printing."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from tabulate import tabulate

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.evaluation.probes import TARGET, ProbeResult
from lm_eval_stance.evaluation.scoring import language_metrics
from lm_eval_stance.evaluation.settings import RECORD_KEY
from lm_eval_stance.evaluation.sweep.run import Outcome
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.predictors.kinds import unprompted_schemes

Scores = Mapping[str, Any]  # as in a results file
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
            content = json.loads(path.read_bytes())
            scores = found[task] = content["results"][str(task)]
            record = content["configs"][str(task)]["metadata"][RECORD_KEY]
            table.append([label, str(task), *_cells([scores])])
            for language, metric in language_metrics(scores).items():
                table.append([label, f"{task} in {language}", "", _interval([scores], metric), ""])
            if probes := {name: ProbeResult(**each) for name, each in record["probes"].items()}:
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


def _cells(runs: Sequence[Scores]) -> list[str]:
    rows, valid = (
        sum(each["sample_len"] for each in runs),
        fmean(r["valid_rate,none"] for r in runs),
    )
    return [f"{rows:,}", _interval(runs, "macro_f1"), f"{valid:.3f}"]


def _interval(runs: Sequence[Scores], metric: str) -> str:
    mean = f"{fmean(each[f'{metric},none'] for each in runs):.3f}"
    errors = [each[f"{metric}_stderr,none"] for each in runs]
    return mean if "N/A" in errors else f"{mean} ± {_Z * math.hypot(*errors) / len(runs):.3f}"
