"""Writes a run as lm-eval does: a results file, and a samples file beside it."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.files import replacing, writing
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.stances import AnswerWords
from lm_eval_stance.datasets.splits import load_splits, published_rows
from lm_eval_stance.evaluation import scoring
from lm_eval_stance.evaluation.leaks import check_leaks
from lm_eval_stance.evaluation.probes import Probed, ProbeResult
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.tally import Tally
from lm_eval_stance.evaluation.task import Task
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.evaluation.training import Training
from lm_eval_stance.predictors.answer_file import SCHEME, AnswerFile
from lm_eval_stance.tables.settings import TableSettings


def write_run(
    output: Path,
    name: TaskName,
    task: Task,
    predictor: Predictor,
    predictions: Sequence[Prediction],
    *,
    training: Training,
    config: Mapping[str, object],
    usage: Usage | None = None,
    timing: Timing | None = None,
    probed: Mapping[str, Probed] | None = None,
) -> Path:
    """Writes a run's samples and results, and gives the results file.

    `predictions` are for the task's first rows, and `config` is how the run was asked for.
    """
    identity, key = predictor.identity, str(name)
    model_name = identity.adapters[0].name if identity.adapters else identity.model
    folder = output / re.sub(r'["<>:/|\\?*\[\]]+', "__", model_name).lstrip(".")[-200:]
    stamp = datetime.now().isoformat().replace(":", "-")
    filters = {scoring.HEADLINE: predictions}
    if predictor.record.likelihood:
        calibration = Calibration(each.probabilities for each in predictions)
        filters[scoring.CALIBRATED] = list(map(calibration.apply, predictions))
    tally = Tally.of(task.splits.test[: len(predictions)], filters)
    tally.warn(key, predictions)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    scores = _write_samples(folder / f"samples_{key}_{stamp}.jsonl", task, filters, probed or {})
    probes = {
        probe: ProbeResult.of(task, predictions, own) for probe, own in (probed or {}).items()
    }
    metadata = task.metadata(predictor, tally, training, usage=usage, timing=timing, probes=probes)
    results = {
        "results": {key: {"name": key, "alias": key, "sample_len": tally.rows, **scores}},
        "group_subtasks": {},
        "configs": {key: {"task": key, "metadata": metadata}},
        "versions": {key: predictor.record.task_version},
        "n-shot": {key: task.shots(predictor.record.scheme)},
        "higher_is_better": {key: dict.fromkeys(METRICS, True)},
        "n-samples": {key: {"original": len(task.splits.test), "effective": tally.rows}},
        "config": without_secrets(
            {"model": identity.backend, "model_sha": identity.revision, **config}
        ),
        "date": time.time(),
        "lm_eval_version": version("lm_eval"),
        "lm_eval_stance_version": version("lm_eval_stance"),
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
    return path


def _write_samples(
    path: Path,
    task: Task,
    filters: Mapping[str, Sequence[Prediction]],
    probed: Mapping[str, Probed],
) -> dict[str, float | str]:
    """Writes the samples file, and gives the scores."""
    scores: dict[str, float | str] = {}
    rows, words = task.splits.test, task.dataset.words
    with replacing(path) as staged, staged.open("w", encoding="utf-8") as file:
        for filter_name, predictions in filters.items():
            values = []
            for number, (row, found) in enumerate(zip(rows, predictions, strict=False)):
                values.append(
                    scoring.row_values(row, found.stance, asked_again=found.was_asked_again)
                )
                file.write(_sample(number, row, words, found, filter_name, values[-1]))
            for metric, aggregate in scoring.aggregations(task.scorer, task.languages).items():
                if own := [each[metric] for each in values if metric in each]:
                    scores[f"{metric},{filter_name}"] = aggregate(own)
                    scores[f"{metric}_stderr,{filter_name}"] = aggregate.standard_error(own)
        for probe, changed in probed.items():
            for number, (post, found) in changed.items():
                row = replace(rows[number], text=post.text, target=post.target)
                file.write(_sample(number, row, words, found, f"probe: {probe}", {}))
    return scores


def _sample(
    number: int,
    row: Row,
    words: AnswerWords,
    found: Prediction,
    filter_name: str,
    values: Mapping[str, object],
) -> str:
    first = found.steps[:1]
    sample = {
        "doc_id": number,
        "doc": row.doc,
        "target": words.word_for(row.label),
        "arguments": {"gen_args_0": {"arg_0": first[0].prompt}} if first else {},
        "resps": [[step.output] for step in first if step.output is not None],
        "filtered_resps": [scoring.sample_record(found)],
        "filter": filter_name,
        "metrics": list(values),
    }
    return json.dumps({**sample, **values}) + "\n"


def score_file(
    path: Path,
    columns: TableSettings,
    system: str,
    dataset_name: str,
    settings: TaskSettings,
    limit: int | None,
    output: Path,
) -> Path:
    """Scores a predictions file, and gives the results file."""
    dataset = settings.dataset(dataset_name)
    task, name = Task(dataset, load_splits(dataset), settings), TaskName(dataset.name, SCHEME)
    rows = task.splits.test[:limit]
    answers = AnswerFile(path, columns, system, task.method(SCHEME), published_rows(dataset), rows)
    training = check_leaks(str(name), task, answers, warns=True)
    predictions = answers.predict([row.post for row in rows])
    config = {"model_args": {"model": system}, "limit": limit}
    return write_run(output, name, task, answers, predictions, training=training, config=config)
