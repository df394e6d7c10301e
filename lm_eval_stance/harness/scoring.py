"""The metrics in the form that lm-eval wants: a value for each row, and their aggregations."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from lm_eval_stance.metrics import METRICS, Outcome, count_outcomes, score, standard_error


def _score(metric: str, outcomes: Sequence[Outcome]) -> float:
    return score(metric, count_outcomes(outcomes))


def _standard_error(metric: str, outcomes: Sequence[Outcome]) -> float | str:
    return standard_error(metric, count_outcomes(outcomes)) if len(outcomes) > 1 else "N/A"


# lm-eval gives a custom aggregation no standard error, but takes one from a metric so named that
# comes after it.
AGGREGATIONS: dict[str, Callable[[Sequence[Outcome]], float | str]] = {
    **{metric: partial(_score, metric) for metric in METRICS},
    **{f"{metric}_stderr": partial(_standard_error, metric) for metric in METRICS},
}


def process_results(doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, Outcome]:
    return dict.fromkeys(AGGREGATIONS, (doc["label"], json.loads(results[0])["label"]))
