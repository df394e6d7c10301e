"""How often the 95% intervals of `shares` and `regress` hold the truth, over many random sheets.

python benchmarks/coverage.py SAMPLES [SAMPLES ...] [--draws N]

Each file of samples, from a sweep or `stance score`, has real labels by people and by a model. A
made-up file of 6,000 posts takes its rows from those. Its groups, months and authors are drawn so
that stance depends on each. Where "errors depend on the group", the minority's posts are taken more
often from the rows that the model got wrong.

Where groups cut across the strata, a twentieth of the posts are the press's, which gets half of the
sheet and seldom disagrees. The minority has most of those, and some share of the rest: a part that
the sheet can easily miss, and on which the model errs more.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from tabulate import tabulate

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.posts import NO_LABEL, Floats, Integers, one_hot
from lm_eval_stance.estimation.sheets.checked import Checked
from lm_eval_stance.estimation.sheets.draws import stratified
from lm_eval_stance.estimation.stats import estimator
from lm_eval_stance.estimation.stats import fitting as regression
from lm_eval_stance.estimation.stats.estimator import Group, Z

POSTS, CHECKED, MONTHS, POSTS_AN_AUTHOR = 6000, 300, 12, 8
DISAGREE = STANCES.index("disagree")
Trial = tuple[str, bool, bool, float]  # what, whether we cover, whether naive does, and our width


@dataclass(frozen=True)
class Real:
    gold: Integers
    labels: Integers
    probabilities: Floats | None


@dataclass(frozen=True)
class File(Real):
    minority: Integers
    months: Floats
    authors: Integers
    press: Integers


def read_real(path: Path) -> Real:
    samples = [json.loads(line) for line in path.read_text(encoding="utf-8").rstrip().split("\n")]
    samples = [each for each in samples if each["filter"] in ("none", "stance")]
    gold, labels = np.array([[[*STANCES, None].index(s) for s in e["macro_f1"]] for e in samples]).T
    given = [json.loads(each["filtered_resps"][0]).get("probabilities") for each in samples]
    probabilities = np.array([list(each.values()) for each in given]) if all(given) else None
    return Real(gold, labels, probabilities)


@dataclass(frozen=True)
class Case:
    with_strata: bool = False
    clustered: bool = False
    by_group: bool = False
    outside_the_press: float | None = None  # the minority's share there, if the strata are sources


CASES = {
    "simple draw": Case(),
    "strata": Case(with_strata=True),
    "authors": Case(clustered=True),
    "both, errors by group": Case(with_strata=True, clustered=True, by_group=True),
    **{
        f"across, {share:.1%}": Case(by_group=True, outside_the_press=share)
        for share in (0.3, 0.02, 0.002)
    },
}


def make_file(real: Real, posts: int, rng: Any, case: Case) -> File:
    authors = np.arange(posts) // (POSTS_AN_AUTHOR if case.clustered else 1)
    press = (rng.random(posts) < 0.05) * int(case.outside_the_press is not None)
    minority = (rng.random(posts) < np.where(press, 0.8, case.outside_the_press or 0.2))[
        authors
    ] * 1
    months, leaning = rng.integers(MONTHS, size=posts) * 1.0, rng.normal(size=posts)[authors]
    against = -0.6 + 1.3 * minority + 0.08 * months + leaning - 2.5 * press
    shares = softmax([np.zeros(posts), against, np.full(posts, -0.3)], 0)
    gold = (rng.random(posts) > shares.cumsum(0)[:-1]).sum(0)
    rows = np.empty(posts, int)
    for stance in range(len(STANCES)):
        for group in (0, 1):
            extra = 4 * (case.by_group and group) * (real.labels != real.gold)
            weights, own = (
                (real.gold == stance) * (1 + extra),
                (gold == stance) & (minority * (1 - press) == group),
            )
            rows[own] = rng.choice(len(weights), own.sum(), p=weights / weights.sum())
    probabilities = None if real.probabilities is None else real.probabilities[rows]
    return File(gold, real.labels[rows], probabilities, minority, months, authors, press)


def make_sheet(file: File, rng: Any, case: Case) -> Checked:
    strata, order = file.minority * case.with_strata + file.press, rng.permutation(POSTS)
    sizes = np.bincount(strata)
    at = stratified(order, strata, np.ones(2) if file.press.any() else np.sqrt(sizes), CHECKED)
    return Checked(at, file.gold[at], strata[at], sizes, strata)


def share_trials(file: File, checked: Checked) -> Iterator[Trial]:
    """The truth is that of this file. A naive interval takes the model's labels for people's."""
    scores = estimator.best_scores(file.labels, file.probabilities, checked)
    everyone, late = np.ones(POSTS, bool), file.months >= MONTHS / 2
    parts = {"all": everyone, "minority": file.minority == 1, "majority": file.minority == 0}
    parts |= {"late": late, "early": ~late}
    groups = {
        name: Group(np.flatnonzero(is_in), np.flatnonzero(is_in[checked.at]), checked)
        for name, is_in in parts.items()
    }
    shares = {name: estimator.corrected_shares(each, scores) for name, each in groups.items()}
    trends = {
        name: estimator.trends(groups[name], scores, file.months) for name in ("all", "minority")
    }
    for stance in range(len(STANCES)):
        found = {name: each[stance] for name, each in shares.items() if each}
        truth, naive, error = {}, {}, {}
        for name, is_in in parts.items():
            truth[name] = np.mean(file.gold[is_in] == stance)
            naive[name] = np.mean(file.labels[is_in & (file.labels != NO_LABEL)] == stance)
            error[name] = math.sqrt(naive[name] * (1 - naive[name]) / is_in.sum())
        for name in (each for each in ("all", "minority") if each in found):
            yield trial(f"share, {name}", found[name], truth[name], naive[name], error[name])
        for one, other in (("minority", "majority"), ("late", "early")):
            if one in found and other in found:
                gap = estimator.difference(found[one], found[other])
                gaps = truth[one] - truth[other], naive[one] - naive[other]
                yield trial(f"{one} less {other}", gap, *gaps, math.hypot(error[one], error[other]))
        for name, lines in trends.items():
            months = file.months[parts[name]]
            both = (one_hot(each[parts[name]])[:, stance] for each in (file.gold, file.labels))
            slopes = (estimator.slope(each, months) for each in both)
            if lines:
                yield trial(f"trend, {name}", lines[stance], *slopes, error[name] / months.std())


def trial(what: str, found: estimator.Estimate, *others: Any) -> Trial:
    truth, naive, error = others
    covered = found.low <= truth <= found.high
    return what, covered, abs(naive - truth) <= Z * error, found.high - found.low


def design_of(file: File, *, logistic: bool) -> regression.Design:
    matrix = np.column_stack([np.ones(len(file.gold)), file.minority, file.months])
    outcomes = [np.full(len(matrix), float(each == DISAGREE)) for each in range(len(STANCES))]
    return regression.Design([matrix] * len(STANCES), outcomes, logistic)


def fit_trials(file: File, checked: Checked, truths: dict[bool, Floats]) -> Iterator[Trial]:
    """The truth is that of the population which the files are drawn from."""
    scores = one_hot(file.labels)
    if file.probabilities is not None:
        scores = np.column_stack([scores, file.probabilities])
    sample = regression.Sample(checked.at, checked.stances, checked.post_weights)
    as_people = regression.Sample(np.arange(POSTS), file.labels.clip(max=2), np.ones(POSTS))
    for logistic, truth in truths.items():
        design = design_of(file, logistic=logistic)
        with suppress(regression.NoSolution, regression.TooFewRows):
            fit = regression.corrected_fit(design, scores, sample, file.authors)
            naive = regression.corrected_fit(design, scores, as_people, file.authors)
            for at, term in enumerate(("minority", "month"), 1):
                found = estimator.Estimate(fit.estimate[at], fit.low[at], fit.high[at])
                what = f"{'logistic' if logistic else 'linear'}, {term}"
                yield trial(what, found, truth[at], naive.estimate[at], naive.se[at])


def simulate(real: Real, draws: int, seed: int, case: Case) -> dict[str, list[Trial]]:
    rng = np.random.default_rng(seed)
    population = make_file(real, 1_000_000, rng, case)
    gold = one_hot(population.gold)
    truths = {
        each: regression.solve(design_of(population, logistic=each), gold) for each in (True, False)
    }
    trials = defaultdict(list)
    for _ in range(draws):
        file = make_file(real, POSTS, rng, case)
        checked = make_sheet(file, rng, case)
        for each in (*share_trials(file, checked), *fit_trials(file, checked, truths)):
            trials[each[0]].append(each)
    return trials


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for path in arguments.samples:
        real, table = read_real(path), defaultdict[str, dict[str, str]](dict)
        for name, case in CASES.items():
            for what, trials in simulate(real, arguments.draws, arguments.seed, case).items():
                covered, naive, width = np.mean([each[1:] for each in trials], 0)
                given = (
                    len(trials)
                    / arguments.draws
                    / (1 if what.startswith(("logistic", "linear")) else len(STANCES))
                )
                table[what][name] = f"{covered:.1%} ({naive:.0%}) {width:.3f}"
                table[what][name] += f", given {given:.0%}" if given < 0.995 else ""
        print(
            f"\n{path.parent.name}, right on {np.mean(real.gold == real.labels):.0%} of rows. "
            "Each cell: how often ours covers, how often the naive one does, and our width."
        )
        rows = [
            [what, *(cells.get(name, "not given") for name in CASES)]
            for what, cells in table.items()
        ]
        print(tabulate(rows, ["", *CASES]), flush=True)


if __name__ == "__main__":
    main()
