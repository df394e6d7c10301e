import math
import random
import time
from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from lm_eval_stance.core import metrics
from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.prediction import Prediction, most_likely
from lm_eval_stance.core.stances import FOR_AGAINST, STANCES
from lm_eval_stance.prompts.runner import stance_probabilities

OUTCOME = st.tuples(st.sampled_from(STANCES), st.sampled_from([*STANCES, None]))


def reference(outcomes):
    gold = [g for g, _ in outcomes]
    answers = [a or "none" for _, a in outcomes]

    def f1(said, stances):
        labels = sorted(set(gold) & set(stances))
        return f1_score(gold, said, labels=labels, average="macro") if labels else 0

    return {
        "macro_f1": f1(answers, STANCES),
        "macro_f1_paper": f1([a or "neutral" for _, a in outcomes], STANCES),
        "f_avg": f1(answers, STANCES[:2]),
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
    counts, scorer = metrics.count_outcomes(outcomes), metrics.Scorer.of(g for g, _ in outcomes)
    scores = {name: scorer.score(name, counts) for name in metrics.METRICS}
    assert scores == pytest.approx(reference(outcomes))


def test_errors_equal_a_bootstrap_over_posts():
    rng = random.Random(1)
    posts = [[outcome] * rng.choice([1, 1, 6]) for outcome in random_outcomes(120)]
    draws = [reference(list(chain(*rng.choices(posts, k=120)))) for _ in range(300)]
    keys = [number for number, rows in enumerate(posts) for _ in rows]
    for name in metrics.METRICS:
        error = metrics.Scorer().standard_error(name, list(chain(*posts)), keys)
        assert error == pytest.approx(np.std([draw[name] for draw in draws]), rel=0.12)


def test_errors_are_quick_and_ignore_the_order_of_rows():
    outcomes, posts = random_outcomes(51_284), [row % 45_000 for row in range(51_284)]
    start = time.process_time()
    error = metrics.Scorer().standard_error("macro_f1", outcomes, posts)
    assert time.process_time() - start < 2
    assert error == metrics.Scorer().standard_error("macro_f1", outcomes[::-1], posts[::-1])


def test_neutral_is_neutral_plus_unrelated_even_when_all_are_unlikely():
    weights = {"for": 3, "against": 3.5, "neutral": 2, "unrelated": 2}
    logs = {word: math.log(weight) - 2000 for word, weight in weights.items()}
    probabilities = stance_probabilities(logs, FOR_AGAINST)
    assert probabilities == pytest.approx({"agree": 6 / 21, "disagree": 7 / 21, "neutral": 8 / 21})
    assert most_likely(probabilities) == "neutral"


def test_calibration_by_hand():
    rows = [dict(zip(STANCES, p, strict=True)) for p in ([0.9, 0.1, 0.0], [0.7, 0.3, 0.0])]
    calibrated = Calibration(rows).apply(Prediction("agree", probabilities=rows[1])).probabilities
    assert calibrated == pytest.approx({"agree": 7 / 19, "disagree": 12 / 19, "neutral": 0})
