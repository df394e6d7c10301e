import numpy as np
import pytest
from scipy import optimize, stats

from lm_eval_stance.estimation.estimator import corrected_share


def population(share, accuracy, rows, rng):
    people = np.arange(rows) < share * rows
    return people, people ^ (rng.random(rows) > accuracy)


def test_the_estimate_uses_the_weight_that_gives_the_least_variance():
    people, model = population(0.3, 0.8, 200, np.random.default_rng(0))
    weight = optimize.minimize_scalar(lambda w: np.var(people - w * model)).x
    expected = weight * 0.45 + np.mean(people - weight * model)
    assert corrected_share(people, model, 0.45, 10_000).value == pytest.approx(expected)


def test_with_a_useless_model_it_is_agresti_and_coulls_interval():
    share = corrected_share(np.arange(200) < 40, np.ones(200, bool), 1.0, 10**12)
    z = stats.norm.ppf(0.975)
    centre = (40 + z**2 / 2) / (200 + z**2)
    reach = z * np.sqrt(centre * (1 - centre) / (200 + z**2))
    assert (share.value, share.low, share.high) == pytest.approx(
        (0.2, centre - reach, centre + reach)
    )


def test_checking_every_row_gives_the_exact_share():
    people, model = population(0.3, 0.8, 50, np.random.default_rng(0))
    share = corrected_share(people, model, model.mean(), 50)
    assert (share.value, share.low, share.high) == pytest.approx((0.3,) * 3)


@pytest.mark.parametrize("checked", [30, 200])
@pytest.mark.parametrize("share", [0.02, 0.2, 0.5])
@pytest.mark.parametrize("accuracy", [0.5, 0.9, 0.99])
def test_intervals_cover_even_for_rare_stances_and_near_perfect_models(checked, share, accuracy):
    rng = np.random.default_rng(0)
    people, model = population(share, accuracy, 2000, rng)
    draws = (rng.choice(2000, checked, replace=False) for _ in range(800))
    found = [corrected_share(people[d], model[d], model.mean(), 2000) for d in draws]
    assert np.mean([each.low <= share <= each.high for each in found]) >= 0.925
    assert np.mean([each.value for each in found]) == pytest.approx(share, abs=0.012)
