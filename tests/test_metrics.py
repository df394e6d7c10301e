import math
import random
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from lm_eval_stance import metrics
from lm_eval_stance.labels import FOR_AGAINST, STANCES

OUTCOME = st.tuples(st.sampled_from(STANCES), st.sampled_from([*STANCES, None]))


def reference(outcomes):
    gold = [g for g, _ in outcomes]
    answers = [a or "neutral" for _, a in outcomes]
    f1 = f1_score(gold, answers, labels=list(STANCES), average=None, zero_division=0)
    return {
        "macro_f1": f1.mean(),
        "f_avg": f1[:2].mean(),
        "acc": accuracy_score(gold, answers),
        "valid_rate": np.mean([a is not None for _, a in outcomes]),
    }


def random_outcomes(rows):
    rng = random.Random(0)
    gold = rng.choices(STANCES, [2, 5, 1], k=rows)
    return [(g, rng.choice([g, g, None, *STANCES])) for g in gold]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(OUTCOME, min_size=1, max_size=30))
def test_scores_equal_scikit_learns(outcomes):
    counts = metrics.count_outcomes(outcomes)
    scores = {name: metrics.score(name, counts) for name in metrics.METRICS}
    assert scores == pytest.approx(reference(outcomes))


def test_errors_equal_a_bootstrap_over_rows():
    outcomes, rng = random_outcomes(200), random.Random(1)
    draws = [reference(rng.choices(outcomes, k=200)) for _ in range(400)]
    for name in metrics.METRICS:
        error = metrics.standard_error(name, metrics.count_outcomes(outcomes))
        assert error == pytest.approx(np.std([draw[name] for draw in draws]), rel=0.12)


def test_errors_are_quick_and_ignore_the_order_of_rows():
    outcomes = random_outcomes(51_284)
    start = time.process_time()
    error = metrics.standard_error("macro_f1", metrics.count_outcomes(outcomes))
    assert time.process_time() - start < 1
    assert error == metrics.standard_error("macro_f1", metrics.count_outcomes(outcomes[::-1]))


def test_neutral_is_neutral_plus_unrelated_even_when_all_are_unlikely():
    weights = {"for": 3, "against": 3.5, "neutral": 2, "unrelated": 2}
    logs = {word: math.log(weight) - 2000 for word, weight in weights.items()}
    probabilities = metrics.stance_probabilities(logs, FOR_AGAINST)
    assert probabilities == pytest.approx({"agree": 6 / 21, "disagree": 7 / 21, "neutral": 8 / 21})
    assert metrics.most_likely(probabilities) == "neutral"


def test_calibration_by_hand():
    rows = [dict(zip(STANCES, p, strict=True)) for p in ([0.9, 0.1, 0.0], [0.7, 0.3, 0.0])]
    calibrated = metrics.calibrate(rows[1], metrics.mean_probabilities(rows))
    assert calibrated == pytest.approx({"agree": 7 / 19, "disagree": 12 / 19, "neutral": 0})
