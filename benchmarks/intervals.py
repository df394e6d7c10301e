"""How often the 95% intervals of `shares` and `regress` hold the truth, over many random sheets.

python benchmarks/intervals.py SAMPLES [SAMPLES ...] [--draws N] [--cases NAME ...]

Each file of samples, from a sweep or `stance score`, has real labels by people and by a model on
the same rows. A made-up file of 6,000 posts takes its rows from those, with the first model's
labels unless a case has several. Its groups, months and authors are drawn so that stance depends on
each. The minority is drawn more thickly than the rest, and the model errs more often on its posts.
It calls the parts of `sample`, `shares` and `regress` that come after the files are read.

Where groups cut across the strata, a twentieth of the posts are the press's, which seldom
disagrees. The minority has most of those, and some share of the rest that a sheet can easily miss.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from tabulate import tabulate

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.output.share_tables import ShareTables
from lm_eval_stance.estimation.posts import ModelLabels, Posts
from lm_eval_stance.estimation.sheets.draws import Draw, stratified
from lm_eval_stance.estimation.sheets.strata import Units
from lm_eval_stance.estimation.stats import fitting
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Checked, Floats, Integers
from lm_eval_stance.estimation.stats.fitting import Family
from lm_eval_stance.estimation.variables.groups import Grouping, Split
from lm_eval_stance.tables.frames import FrameTable

POSTS, CHECKED, MONTHS, POSTS_AN_AUTHOR = 6000, 300, 12, 8
CLASSES = (*STANCES, "irrelevant")
FITS: dict[Family, tuple[str, Any]] = {
    "logistic": ("disagree ~ minority + month", LogisticRegression(C=np.inf, tol=1e-8)),
    "linear": ("disagree ~ minority + month", LinearRegression()),
    "poisson": ("replies ~ minority + disagree", PoissonRegressor(alpha=0, tol=1e-8)),
}


class Real(NamedTuple):
    """People's labels and one model's on a dataset's rows."""

    gold: Integers
    labels: Integers
    probabilities: Floats | None


def read_real(path: Path) -> Real:
    samples = [json.loads(line) for line in path.read_text(encoding="utf-8").rstrip().split("\n")]
    samples = [each for each in samples if each["filter"] in ("none", "stance")]
    samples.sort(key=lambda each: each["doc"]["id"])
    places = {None: NO_LABEL} | {each: at for at, each in enumerate(STANCES)}
    gold, labels = np.array([[places[s] for s in each["macro_f1"]] for each in samples]).T
    given = [json.loads(each["filtered_resps"][0]).get("probabilities") for each in samples]
    probabilities = np.array([list(each.values()) for each in given]) if all(given) else None
    return Real(gold, labels, probabilities)


@dataclass(frozen=True)
class Case:
    any_table: bool = False  # with a column of chances, by which each row was drawn on its own
    where: bool = False
    grown: bool = False  # the last third of the posts are a stratum of their own
    ignore: bool = False
    weight: bool = False
    unit: bool = False
    copies: bool = False
    several: bool = False
    outside_the_press: float | None = None  # the minority's share there, if the strata are sources


CASES = {
    "plain": Case(),
    "any table": Case(any_table=True),
    "where": Case(where=True),
    "grown": Case(grown=True),
    "ignore": Case(ignore=True),
    "weight": Case(weight=True),
    "author": Case(unit=True),
    "copies": Case(copies=True),
    "models": Case(several=True),
    "table, ignore, weight": Case(any_table=True, ignore=True, weight=True),
    "grown, where, copies": Case(grown=True, where=True, copies=True),
    "models, ignore, author": Case(several=True, ignore=True, unit=True),
    "across, 30%": Case(outside_the_press=0.3),
    "across, 0.2%": Case(outside_the_press=0.002),
}


def make_posts(real: Real, posts: int, rng: np.random.Generator, case: Case) -> pd.DataFrame:
    """Posts with their true class, and the `source` row of the dataset whose labels they take."""
    authors = np.minimum.accumulate(
        np.where(rng.random(posts) < 1 / POSTS_AN_AUTHOR, np.arange(posts), posts - 1)[::-1]
    )[::-1]
    authors = rng.permutation(authors)
    press = (rng.random(posts) < 0.05) * (case.outside_the_press is not None)
    minority = (rng.random(posts) < 0.2)[authors]
    if case.outside_the_press is not None:
        minority = rng.random(posts) < np.where(press, 0.8, case.outside_the_press)
    month, leaning = np.sort(rng.integers(MONTHS, size=posts)), rng.normal(size=posts)[authors]
    against = -0.6 + 1.3 * minority + 0.08 * month + leaning - 2.5 * press
    shares = softmax([np.zeros(posts), against, np.full(posts, -0.3)], 0)
    gold = (rng.random(posts) > shares.cumsum(0)[:-1]).sum(0)
    is_irrelevant = case.ignore & (rng.random(posts) < 0.2 + 0.15 * minority)
    looks = np.where(is_irrelevant & (rng.random(posts) < 0.7), 2, gold)
    source, errs_more = np.empty(posts, int), minority & ~press
    for each in range(len(STANCES)):
        for group in (False, True):
            weights = (real.gold == each) * (1 + 4 * group * (real.labels != real.gold))
            own = (looks == each) & (errs_more == group)
            source[own] = rng.choice(len(weights), own.sum(), p=weights / weights.sum())
    post = np.arange(posts)
    if case.copies:  # a third of the rows repeat a post of their own group, some very often
        for group in (False, True):
            own = np.flatnonzero(minority == group)
            repeats = own[rng.random(len(own)) < 1 / 3]
            originals = rng.permutation(np.setdiff1d(own, repeats))
            pull = (1 + np.arange(len(originals)) % 300) ** -1.0 * (
                np.arange(len(originals)) % POSTS < 300
            )
            post[repeats] = rng.choice(originals, len(repeats), p=pull / pull.sum())
    gold = gold[post]
    columns = {"author": authors, "press": 1 * press, "minority": 1 * minority, "month": month}
    return pd.DataFrame(columns).assign(
        source=source[post],
        post=post,
        truth=np.where(is_irrelevant[post], len(STANCES), gold),
        likes=np.round(rng.lognormal(1 + 0.4 * (gold == 1), 1.2)),
        replies=rng.poisson(rng.gamma(3, np.exp(0.5 * (gold == 1) + 0.2 * minority) / 3)),
        verified=1 * (rng.random(posts) < 0.7 + 0.1 * (gold == 0)),
    )


def checked_file(
    frame: pd.DataFrame, reals: Sequence[Real], rng: np.random.Generator, case: Case
) -> CheckedFile:
    """The posts with their models' labels and a new random sheet, as `shares` would read them."""
    weight, unit, source = (
        "likes" if case.weight else None,
        "author" if case.unit else None,
        frame["source"],
    )
    fields = {name: frame[name].astype(str).to_numpy(object) for name in (weight, unit) if name}
    models = [
        ModelLabels(
            str(at),
            CLASSES,
            real.labels[source],
            None if real.probabilities is None else real.probabilities[source],
            np.zeros(POSTS, bool),
        )
        for at, real in enumerate(reals if case.several else reals[:1])
    ]
    posts = Posts(np.arange(POSTS), frame["post"].to_numpy(), fields, models, {})
    if case.any_table:
        pull = (1 + frame["minority"]) * (np.sqrt(frame["likes"] + 1) if case.weight else 1)
        chances = (CHECKED * pull / pull.sum()).clip(upper=1).to_numpy()
        is_drawn, strata, copies = rng.random(POSTS) < chances, np.zeros(POSTS, int), None
    else:
        units = Units(
            posts, Draw(0, 0, "", (), (2 * POSTS // 3,) * case.grown, case.copies, weight, unit)
        )
        named = frame["minority" if case.outside_the_press is None else "press"].to_numpy()
        groups, strata = units.parted(named[units.heads])
        order, shares, sizes = (
            rng.permutation(len(groups)),
            np.sqrt(np.bincount(groups)),
            units.sizes(weighted=True),
        )
        drawn = stratified(order, groups, shares, CHECKED, strata=strata, sizes=sizes)
        chances = (np.bincount(strata[drawn]) / np.bincount(strata))[strata][units.of_posts]
        is_drawn, strata = np.isin(units.of_posts, drawn), strata[units.of_posts]
        copies = units.of_posts if case.copies else None
    at = np.flatnonzero(is_drawn)
    checked = Checked(at, frame["truth"].to_numpy()[at], 1 / chances, strata[at], copies)
    inputs = Inputs(FrameTable(frame), weight=weight, unit=unit)
    found = CheckedFile(inputs, posts, (), CLASSES, len(STANCES), checked, None, 0)
    return found.only(np.flatnonzero(frame["verified"] | (not case.where)))


def counted(posts: pd.DataFrame, case: Case, within: Sequence[str] = ()) -> pd.DataFrame:
    """The posts that an estimate speaks of, each with its `count`."""
    posts = posts[(posts["verified"] == 1) | (not case.where)]
    counts = posts["likes"] if case.weight else 1.0
    if case.unit:
        counts = 1 / posts.groupby(["author", *within])["month"].transform("size")
    posts = posts.assign(count=counts, disagree=1 * (posts["truth"] == 1))
    return posts[posts["truth"] < len(STANCES)]


def true_shares(posts: pd.DataFrame) -> Floats:
    return np.asarray(
        np.bincount(posts["truth"], posts["count"], len(STANCES)) / posts["count"].sum()
    )


def share_trials(
    frame: pd.DataFrame, study: CheckedFile, case: Case
) -> Iterator[tuple[str, pd.DataFrame, Floats]]:
    """Each estimate beside its truth, which is that of this file."""
    minority, month = (
        frame[name].to_numpy()[study.posts.numbers] for name in ("minority", "month")
    )
    groupings = [
        Grouping(Split("minority"), minority, ["0", "1"], None),
        Grouping(Split("day", "month"), month, list(map(str, range(MONTHS))), 1.0 * month),
    ]
    by_group, by_month = (ShareTables(study, [each], study.posts.models) for each in groupings)
    own = counted(frame, case, ["minority"])
    rest, few = (true_shares(own[own["minority"] == each]) for each in (0, 1))
    yield "a share", by_group.shares([]), true_shares(counted(frame, case))
    yield "the minority's", by_group.shares(["minority"])[len(STANCES) :], few
    yield "a difference", by_group.differences([]), few - rest
    own = counted(frame, case, ["month"])
    classes = np.eye(len(STANCES))[own["truth"]]
    yield (
        "a trend",
        by_month.trends([]),
        np.polyfit(own["month"], classes, 1, w=own["count"] ** 0.5)[0],
    )


def fit(frame: pd.DataFrame, study: CheckedFile, case: Case, family: Family) -> pd.DataFrame:
    own, counts = (
        frame.iloc[study.posts.numbers],
        study.counting.counts(np.arange(len(study.posts))),
    )
    against = [np.full(len(own), 1.0 * (each == "disagree")) for each in STANCES]
    first = np.column_stack([np.ones(len(own)), own["minority"]])
    matrices, outcomes = [np.column_stack([first, own["month"]])] * len(STANCES), against
    if family == "poisson":
        matrices = [np.column_stack([first, each]) for each in against]
        outcomes = [own["replies"].to_numpy(float)] * len(STANCES)
    assert study.checked
    design, clusters = (
        fitting.Design(matrices, outcomes, counts, family),
        pd.factorize(own["post" if case.copies else "author"])[0],
    )
    found = fitting.corrected_fit(
        design, study.said_by(study.posts.models), study.checked, clusters
    )
    return pd.DataFrame(vars(found))[1:]


def true_fits(real: Real, rng: np.random.Generator, case: Case, posts: int) -> dict[Family, Floats]:
    """The coefficients in the population that the files are drawn from."""
    files = (make_posts(real, POSTS, rng, case) for _ in range(posts // POSTS))
    own, found = pd.concat([counted(each, case) for each in files]), {}
    for family, (formula, model) in FITS.items():
        outcome, *terms = formula.replace("~", "+").split(" + ")
        found[family] = model.fit(own[terms], own[outcome], own["count"]).coef_.ravel()
    return found


def simulate(
    reals: Sequence[Real], draws: int, seed: int, case: Case, population: int = 1_200_000
) -> dict[str, list[bool]]:
    rng, trials = np.random.default_rng(seed), defaultdict[str, list[bool]](list)
    truths = true_fits(reals[0], rng, case, population)
    for _ in range(draws):
        frame = make_posts(reals[0], POSTS, rng, case)
        study = checked_file(frame, reals, rng, case)
        found = list(share_trials(frame, study, case))
        for family in FITS:
            with suppress(fitting.NoSolution, fitting.TooFewRows):
                found.append((family, fit(frame, study, case, family), truths[family]))
        for what, table, truth in found:
            if len(table) and table["low"].notna().all():
                trials[what] += list((table["low"] <= truth) & (truth <= table["high"]))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    reals, lines = list(map(read_real, arguments.samples)), []
    for name in arguments.cases:
        lines.append({"": name})
        for what, held in simulate(reals, arguments.draws, arguments.seed, CASES[name]).items():
            given = len(held) / arguments.draws / (2 if what in FITS else len(STANCES))
            lines[-1][what] = f"{np.mean(held):.1%}" + f" ({given:.0%} given)" * (given < 0.98)
        print(lines[-1], flush=True)
    print(tabulate(lines, "keys", "github"))


if __name__ == "__main__":
    main()
