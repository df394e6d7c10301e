"""Predictions in the form of lm-eval's results: a record for each row, and the scores of all."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import METRICS, Scorer, count_outcomes
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Prediction, Probabilities
from lm_eval_stance.core.stances import Stance

SAMPLE_VERSION = 3  # 2 added the status and a server's remarks, and 3 the follow-up and more room
HEADLINE, CALIBRATED = "none", "calibrated"  # the filters; lm-eval calls a task's main one "none"


class SampleRecord(TypedDict):
    """What a sample holds of one row's answer."""

    format_version: int
    label: Stance | None
    status: str
    asked_again: bool  # the follow-up is then the last step
    probabilities: Probabilities | None
    shortened: bool
    steps: list[dict[str, object]]  # each with its name, prompt, and output or log_likelihoods


def sample_record(prediction: Prediction) -> str:
    """A row's answer and every step to it, as text: lm-eval logs a filtered response with `str`."""
    steps: list[dict[str, object]] = []
    for step in prediction.steps:
        given = {
            "output": step.output,
            "log_likelihoods": step.log_likelihoods,
            "reasoning": step.reasoning,
            "cut_off": step.cut_off or None,
            "more_room": step.more_room or None,
            "error": step.error,
        }
        kept = {name: value for name, value in given.items() if value is not None}
        steps.append({"name": step.name, "prompt": step.prompt, **kept})
    record = SampleRecord(
        format_version=SAMPLE_VERSION,
        label=prediction.stance,
        status=prediction.status,
        asked_again=prediction.was_asked_again,
        probabilities=prediction.probabilities,
        shortened=prediction.shortened,
        steps=steps,
    )
    return json.dumps(record)


class RowOutcome(tuple[Any, ...]):
    """A row's gold stance and answer. It also knows its post, which samples leave out."""

    post: str


def row_values(row: Row, answer: Stance | None, *, asked_again: bool) -> dict[str, RowOutcome]:
    """What each metric is given of one row. A language's metric gets only its own rows."""
    outcome = RowOutcome((row.label, answer))
    unaided = RowOutcome((row.label, None if asked_again else answer))
    outcome.post = unaided.post = content_hash(post_key(row.text))[:16]
    names = [*METRICS, f"macro_f1_{row.language}"] if row.language else METRICS
    return dict.fromkeys(names, outcome) | {"valid_rate": unaided}


@dataclass(frozen=True)
class Aggregation:
    """Turns the rows' outcomes into one metric's score."""

    scorer: Scorer
    metric: str
    is_withheld: bool = False  # NaN, unlike a missing score, also takes away a group's mean

    def __call__(self, outcomes: Sequence[Any]) -> float:
        score = self.scorer.score(self.metric, count_outcomes(outcomes))
        return math.nan if self.is_withheld else score

    def standard_error(self, outcomes: Sequence[Any]) -> float | str:
        error = self.scorer.standard_error(self.metric, outcomes, [each.post for each in outcomes])
        return "N/A" if error is None or self.is_withheld else error


def aggregations(
    scorer: Scorer, languages: Sequence[str] = (), *, withheld: bool = False
) -> dict[str, Aggregation]:
    metrics = {name: name for name in METRICS}
    metrics |= {f"macro_f1_{language}": "macro_f1" for language in languages}
    return {name: Aggregation(scorer, metric, withheld) for name, metric in metrics.items()}
