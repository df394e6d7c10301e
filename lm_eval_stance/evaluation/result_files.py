"""Writes a run as lm-eval does: a results file, and a samples file beside it."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.files import replacing, writing
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.evaluation import scoring
from lm_eval_stance.evaluation.task import Tally, Task
from lm_eval_stance.evaluation.task_names import TaskName


class WrittenRun(NamedTuple):
    path: Path
    scores: dict[str, float | str]  # by lm-eval's keys, such as `acc,stance`


def write_run(
    output: Path,
    name: TaskName,
    task: Task,
    predictor: Predictor,
    predictions: Sequence[Prediction],
    *,
    leaked: int,
    config: Mapping[str, Any],
    usage: Usage | None = None,
) -> WrittenRun:
    """`predictions` are for the task's first rows, and `config` is how the run was asked for."""
    identity, tally, key = predictor.identity, Tally.of(predictions), str(name)
    tally.warn(key, predictions)
    model_name = identity.adapters[0].name if identity.adapters else identity.model
    folder = output / re.sub(r'["<>:/|\\?*\[\]]+', "__", model_name).lstrip(".")[-200:]
    stamp = datetime.now().isoformat().replace(":", "-")
    filters = {"stance": predictions}
    if predictor.record.likelihood:
        calibration = Calibration(each.probabilities for each in predictions)
        filters["calibrated"] = list(map(calibration.apply, predictions))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    scores = _write_samples(folder / f"samples_{key}_{stamp}.jsonl", task, filters)
    shots = len(task.splits.fewshot) if name.scheme.startswith("fsp") else 0
    metadata = task.metadata(predictor, tally, leaked, usage=usage)
    results = {
        "results": {key: {"name": key, "alias": key, "sample_len": tally.rows, **scores}},
        "group_subtasks": {},
        "configs": {key: {"task": key, "metadata": metadata}},
        "versions": {key: predictor.record.task_version},
        "n-shot": {key: shots},
        "higher_is_better": {key: dict.fromkeys(METRICS, True)},
        "n-samples": {key: {"original": len(task.splits.test), "effective": tally.rows}},
        "config": without_secrets(
            {"model": identity.backend, "model_sha": identity.revision, **config}
        ),
        "date": time.time(),
        "lm_eval_version": version("lm_eval"),
        "transformers_version": version("transformers"),
        "model_source": identity.backend,
        "model_name": model_name,
        "chat_template": "" if identity.apply_chat_template else None,
        "chat_template_sha": identity.chat_template_hash,
    }
    # Last, so that it only ever stands beside whole samples.
    path = folder / f"results_{stamp}.json"
    with replacing(path) as staged:
        staged.write_text(json.dumps(results, indent=2, default=str), encoding="utf-8")
    return WrittenRun(path, scores)


def _write_samples(
    path: Path, task: Task, filters: Mapping[str, Sequence[Prediction]]
) -> dict[str, float | str]:
    """Gives the scores."""
    scores = {}
    with replacing(path) as staged, staged.open("w", encoding="utf-8") as file:
        for filter_name, predictions in filters.items():
            values = []
            for number, (row, found) in enumerate(zip(task.splits.test, predictions, strict=False)):
                values.append(scoring.row_values(row.text, (row.label, found.stance)))
                first = found.steps[:1]
                sample = {
                    "doc_id": number,
                    "doc": asdict(row),
                    "target": row.label,
                    "arguments": {"gen_args_0": {"arg_0": first[0].prompt}} if first else {},
                    "resps": [[step.output] for step in first if step.output is not None],
                    "filtered_resps": [scoring.sample_record(found)],
                    "filter": filter_name,
                    "metrics": list(values[-1]),
                }
                file.write(json.dumps(sample | values[-1]) + "\n")
            for metric, aggregate in scoring.aggregations(task.scorer).items():
                scores[f"{metric},{filter_name}"] = aggregate([each[metric] for each in values])
    return scores
