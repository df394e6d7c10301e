"""The metrics in the form that lm-eval wants: a value for each row, and their aggregations."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import METRICS, Outcome, Scorer, count_outcomes
from lm_eval_stance.core.post_text import post_key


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


def process_results(doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, object]:
    outcome = (doc["label"], json.loads(results[0])["label"])
    post = content_hash(post_key(doc["text"]))[:16]
    return {
        **dict.fromkeys(METRICS, outcome),
        **{f"{metric}_stderr": (outcome, post) for metric in METRICS},
    }
