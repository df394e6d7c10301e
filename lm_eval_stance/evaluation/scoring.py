"""Predictions in the form of lm-eval's results: a record for each row, and the scores of all."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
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


def row_values(text: str, outcome: Outcome, language: str = "") -> dict[str, object]:
    """What each of `aggregations` is given of one row. A language's metric gets only its own."""
    with_post = (outcome, content_hash(post_key(text))[:16])
    names = [*METRICS, f"macro_f1_{language}"] if language else METRICS
    return dict.fromkeys(names, outcome) | {f"{name}_stderr": with_post for name in names}


def language_metrics(scores: Iterable[str]) -> dict[str, str]:
    """Among a result's keys, by language."""
    found = (re.fullmatch(r"(macro_f1_([a-z]{2})),stance", key) for key in scores)
    return {each[2]: each[1] for each in sorted(filter(None, found), key=lambda each: each[2])}


def aggregations(
    scorer: Scorer, languages: Sequence[str] = ()
) -> dict[str, Callable[[Sequence[Any]], float | str]]:
    def score(metric: str, outcomes: Sequence[Outcome]) -> float:
        return scorer.score(metric, count_outcomes(outcomes))

    def standard_error(metric: str, rows: Sequence[tuple[Outcome, str]]) -> float | str:
        error = scorer.standard_error(metric, *zip(*rows, strict=True))
        return "N/A" if error is None else error

    metrics = {name: name for name in METRICS}
    metrics |= {f"macro_f1_{language}": "macro_f1" for language in languages}
    # lm-eval gives a custom aggregation no standard error, but takes one from a metric so named
    # that comes after it.
    return {
        **{name: partial(score, metric) for name, metric in metrics.items()},
        **{f"{name}_stderr": partial(standard_error, metric) for name, metric in metrics.items()},
    }
