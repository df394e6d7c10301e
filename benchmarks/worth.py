"""How many random rows with no model 300 checked rows are worth, on a model's real predictions.

python benchmarks/worth.py SAMPLES [SAMPLES ...]

The files of samples are of one dataset, as in `intervals.py`. Its rows are drawn again to make a
file of 50,000 posts. Each figure is for agree, disagree and neutral, from the mean squared width of
500 intervals, set against that of the same estimator with no model.
"""

import sys
from pathlib import Path

import numpy as np
from intervals import read_real
from ppi_py import ppi_mean_ci
from sklearn.linear_model import LogisticRegression

from lm_eval_stance.estimation.stats.checked import Checked, Floats, Integers, one_hot
from lm_eval_stance.estimation.stats.estimator import Group, corrected_shares
from lm_eval_stance.estimation.stats.scores import best_scores

POSTS, CHECKED, DRAWS = 50_000, 300, 500


def draws(gold: Integers, strata: Integers, pulls: Floats) -> list[Checked]:
    rng, sizes = np.random.default_rng(0), np.bincount(strata)
    counts = np.round(CHECKED * np.bincount(strata, pulls) / pulls.sum()).astype(int)
    members, found = [np.flatnonzero(strata == each) for each in range(len(sizes))], []
    for _ in range(DRAWS):
        own = [rng.choice(m, n, replace=False) for m, n in zip(members, counts, strict=True)]
        at = np.sort(np.concatenate(own))
        found.append(Checked(at, gold[at], (sizes / counts)[strata], strata[at]))
    return found


def ours(said: list[Floats], sheets: list[Checked]) -> Floats:
    groups = (Group(each, np.ones(POSTS), best_scores(said, each, 3, 3)) for each in sheets)
    widths = [[s.high - s.low for s in corrected_shares(each) or ()] for each in groups]
    return np.asarray(np.square(widths).mean(0))


def theirs(scores: Floats, sheets: list[Checked], lam: float | None) -> Floats:
    widths = [
        [
            np.ptp(
                ppi_mean_ci(
                    1.0 * (each.classes == place),
                    own[each.at],
                    np.delete(own, each.at),
                    alpha=0.05,
                    lam=lam,
                )
            )
            for place, own in enumerate(scores.T)
        ]
        for each in sheets
    ]
    return np.asarray(np.square(widths).mean(0))


def main() -> None:
    first, *others = (read_real(Path(each)) for each in sys.argv[1:])
    assert first.probabilities is not None
    source = np.random.default_rng(0).integers(len(first.gold), size=POSTS)
    gold, given = first.gold[source], first.probabilities[source]
    said = [one_hot(first.labels[source], 3), given]
    simple = draws(gold, np.zeros(POSTS, int), np.ones(POSTS))
    doubt = np.sqrt((given * (1 - given)).sum(1))
    by_doubt = draws(gold, np.searchsorted(np.quantile(doubt, [1 / 3, 2 / 3]), doubt), doubt)
    logs, alone = np.log(given), ours([], simple)
    fitted = LogisticRegression().fit(logs, gold).predict_proba(logs)
    more = [one_hot(each.labels[source], 3) for each in others]
    ratios = {
        "ours": alone / ours(said, simple),
        "ours, labels alone": alone / ours(said[:1], simple),
        "ppi-python, labels": theirs(said[0], simple, 0) / theirs(said[0], simple, None),
        "ppi-python, probabilities": theirs(given, simple, 0) / theirs(given, simple, None),
        "ours, drawing more where it is unsure": alone / ours(said, by_doubt),
        "ours, were it calibrated on every row": alone / ours([fitted], simple),
        **({"ours, with the other models": alone / ours([*said, *more], simple)} if more else {}),
    }
    for name, each in ratios.items():
        print(f"{name}: {', '.join(f'{CHECKED * ratio:.0f}' for ratio in each)}")


if __name__ == "__main__":
    main()
