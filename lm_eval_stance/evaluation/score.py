"""Scores a predictions file, as a run like any other."""

from pathlib import Path

from lm_eval_stance.datasets.splits import load_splits, published_rows
from lm_eval_stance.evaluation.leaks import check_leaks
from lm_eval_stance.evaluation.result_files import write_run
from lm_eval_stance.evaluation.settings import TaskSettings
from lm_eval_stance.evaluation.task import Task
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.predictors.answer_file import SCHEME, AnswerFile
from lm_eval_stance.tables.settings import TableSettings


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
