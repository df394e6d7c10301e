import numpy as np
import pytest
from scipy import optimize, stats

from benchmarks import intervals
from lm_eval_stance.estimation.stats.estimator import (
    corrected_shares,
    difference,
    trends,
)
from lm_eval_stance.estimation.stats.scores import best_scores
from tests.estimation.simple_draws import both_sides, simple_draw, simple_group, simple_share


def population(share, accuracy, rows, rng):
    people = rng.permutation(rows) < share * rows
    return people, people ^ (rng.random(rows) > accuracy)


def test_the_estimate_uses_the_weight_that_gives_the_least_variance():
    people, model = population(0.3, 0.8, 10_000, np.random.default_rng(0))
    at = np.arange(200)
    weight = optimize.minimize_scalar(lambda w: np.var(people[at] - w * model[at])).x
    expected = weight * model.mean() + np.mean(people[at] - weight * model[at])
    assert simple_share(people[at], model, at).value == pytest.approx(expected)


def test_with_a_useless_model_it_is_agresti_and_coulls_interval():
    share = simple_share(np.arange(200) < 40, np.ones(2_000_000), np.arange(200))
    z = stats.norm.ppf(0.975)
    centre = (40 + z**2 / 2) / (200 + z**2)
    reach = z * np.sqrt(centre * (1 - centre) / (200 + z**2))
    expected = (0.2, centre - reach, centre + reach)
    assert (share.value, share.low, share.high) == pytest.approx(expected, abs=1e-5)


def test_with_a_useless_model_a_difference_is_close_to_newcombes_published_one():
    first, second = (
        simple_share(np.arange(rows) < hits, np.ones(10**6), np.arange(rows))
        for hits, rows in ((56, 70), (48, 80))
    )
    found = difference(first, second)
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=0.002)


def test_checking_every_row_gives_the_exact_share_and_slope():
    people, model = population(0.3, 0.8, 50, np.random.default_rng(0))
    group, times = simple_group(people, model, np.arange(50)), np.arange(50.0) // 5
    for found, exact in (
        (corrected_shares(group)[0], 0.3),
        (trends(group, times)[0], np.polyfit(times, people, 1)[0]),
    ):
        assert (found.value, found.low, found.high) == pytest.approx((exact,) * 3)


@pytest.mark.parametrize("are_better", [True, False])
def test_probabilities_are_used_only_where_they_narrow_the_interval(are_better):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.6, 0.6, 5000)
    people, at = rng.random(5000) < chance, np.arange(400)
    given = 0.25 + chance / 2 if are_better else rng.random(5000)  # too modest, or noise
    said = [both_sides(chance >= 0.5), both_sides(given)]
    scores = best_scores(said, simple_draw(people[at], 5000, at), 2, 2)
    best, of_labels = (simple_share(people[at], each, at) for each in (scores[:, 0], chance >= 0.5))
    ratio = (best.high - best.low) / (of_labels.high - of_labels.low)
    assert ratio < 0.97 if are_better else ratio == 1


@pytest.mark.parametrize("checked", [30, 200])
@pytest.mark.parametrize("share", [0.02, 0.2, 0.5])
@pytest.mark.parametrize("accuracy", [0.5, 0.9, 0.99])
def test_intervals_cover_even_for_rare_stances_and_near_perfect_models(checked, share, accuracy):
    rng = np.random.default_rng(0)
    people, model = population(share, accuracy, 2000, rng)
    draws = (rng.choice(2000, checked, replace=False) for _ in range(800))
    found = [simple_share(people[d], model, d) for d in draws]
    assert np.mean([each.low <= share <= each.high for each in found]) >= 0.925
    assert np.mean([each.value for each in found]) == pytest.approx(share, abs=0.012)


@pytest.mark.parametrize("case", ["table, ignore, weight", "grown, where, copies", "across, 0.2%"])
def test_intervals_cover_where_errors_depend_on_the_group(case):
    rng = np.random.default_rng(0)
    gold = rng.integers(3, size=1000)
    labels = np.where(rng.random(1000) < 0.3, rng.integers(-1, 3, size=1000), gold)
    real = intervals.Real(gold, labels, None)
    trials = intervals.simulate([real], 30, 0, intervals.CASES[case], population=120_000)
    held = np.concatenate(list(trials.values()))
    assert len(trials) == 7 and held.mean() > 0.9
