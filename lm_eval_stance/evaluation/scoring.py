"""Predictions in the form of lm-eval's results: a record for each row, and the scores of all."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import METRICS, Outcome, Scorer, count_outcomes
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.prediction import Prediction

SAMPLE_VERSION = 2  # which added the status, and what a server says of a step


def sample_record(prediction: Prediction) -> str:
    """A string, because lm-eval logs a filtered response with `str`."""
    steps = []
    for step in prediction.steps:
        given = {
            "output": step.output,
            "log_likelihoods": step.log_likelihoods,
            "reasoning": step.reasoning,
            "cut_off": step.cut_off or None,
            "error": step.error,
        }
        kept = {name: value for name, value in given.items() if value is not None}
        steps.append({"name": step.name, "prompt": step.prompt, **kept})
    return json.dumps(
        {
            "format_version": SAMPLE_VERSION,
            "label": prediction.stance,
            "status": prediction.status,
            "probabilities": prediction.probabilities,
            "shortened": prediction.shortened,
            "steps": steps,
        }
    )


def row_values(text: str, outcome: Outcome) -> dict[str, object]:
    """What each of `aggregations` is given of one row."""
    with_post = (outcome, content_hash(post_key(text))[:16])
    return dict.fromkeys(METRICS, outcome) | {f"{name}_stderr": with_post for name in METRICS}


def aggregations(scorer: Scorer) -> dict[str, Callable[[Sequence[Any]], float | str]]:
    def score(metric: str, outcomes: Sequence[Outcome]) -> float:
        return scorer.score(metric, count_outcomes(outcomes))

    def standard_error(metric: str, rows: Sequence[tuple[Outcome, str]]) -> float | str:
        error = scorer.standard_error(metric, *zip(*rows, strict=True))
        return "N/A" if error is None else error

    # lm-eval gives a custom aggregation no standard error, but takes one from a metric so named
    # that comes after it.
    return {
        **{metric: partial(score, metric) for metric in METRICS},
        **{f"{metric}_stderr": partial(standard_error, metric) for metric in METRICS},
    }
