"""A submission: each run's record and each row's id and answer, with no post, so it can be shared.

Anyone can work the scores out again from it. It cannot prove that a model gave those answers.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.reporting.results.runs import PLACES, Answers, Rows, Run

KEY, FORMAT_VERSION = "stance_submission", 1
EDITED = "its submission was changed after it was written"
_OF_THE_FILE = ("date", "model_source", "chat_template_sha", "system_instruction_sha")
_OF_THE_FILE_TOO = ("lm_eval_version", "lm_eval_stance_version", "transformers_version")
_CONFIG = ("model", "model_args", "gen_kwargs", "limit", "model_dtype", "model_sha", "torch_seed")


def task_result(content: Mapping[str, Any], task: str) -> dict[str, Any]:
    """The part of a results file that describes one task's run, in the same form."""
    metadata = {
        k: v for k, v in content["configs"][task]["metadata"].items() if k != "config_source"
    }
    return {
        "results": {task: content["results"][task]},
        "n-samples": {task: content["n-samples"][task]},
        "configs": {task: {"metadata": metadata}},
        "config": {key: content["config"].get(key) for key in _CONFIG},
        "chat_template": None if content.get("chat_template") is None else "",
    } | {key: content.get(key) for key in (*_OF_THE_FILE, *_OF_THE_FILE_TOO)}


def submission_text(runs: Iterable[Run]) -> str:
    """JSON, with a line for each run."""
    lines = []
    for run in runs:
        rows = run.answers and _packed(run.answers)
        each = {"filter": run.filter, "result": without_secrets(run.result), "rows": rows}
        # Writing it again must not make an edited run look intact.
        checksum = None if EDITED in run.caveats else content_hash(each)
        lines.append(json.dumps(each | {"checksum": checksum}))
    runs_text = ",\n".join(lines)
    return f'{{"{KEY}": {{"format_version": {FORMAT_VERSION}}}, "runs": [\n{runs_text}\n]}}\n'


def is_intact(submitted: Mapping[str, Any]) -> bool:
    content = {key: submitted[key] for key in ("filter", "result", "rows")}
    return bool(submitted["checksum"] == content_hash(content))


def _packed(answers: Answers) -> dict[str, list[Any]]:
    rows, names = answers.rows, list(PLACES)
    return {
        "id": [row.id for row in rows.rows],
        "post": rows.posts.tolist(),  # the same number for rows that share a post
        "gold": [row.label for row in rows.rows],
        "answer": [names[place] for place in answers.labels],
        "asked_again": np.flatnonzero(answers.asked_again).tolist(),
    }


def submitted_answers(packed: Mapping[str, Any]) -> Answers:
    """Reads a run's answers from its rows in a submission.

    Raises ValueError if they are not whole.
    """
    try:
        columns = zip(*(packed[key] for key in ("id", "post", "gold", "answer")), strict=True)
        table = sorted(columns, key=lambda row: row[0])
        rows = Rows.of([Row(name, f"post {post}", "", "", gold) for name, post, gold, _ in table])
        labels = np.array([PLACES[row[-1]] for row in table], np.int32)
        again = {packed["id"][place] for place in packed["asked_again"]}
    except (IndexError, KeyError, TypeError, ValueError):
        raise ValueError(f"each row needs an id, a post, and stances among {STANCES}") from None
    unknown = np.zeros_like(labels)
    return Answers(
        rows, labels, unknown, unknown, b"", np.array([row[0] in again for row in table])
    )
