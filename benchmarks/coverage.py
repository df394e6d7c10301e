"""How often the 95% intervals of `shares` and `regress` hold the truth, over many random sheets.

python benchmarks/coverage.py SAMPLES [SAMPLES ...] [--draws N] [--cases NAME ...]

Each file of samples, from a sweep or `stance score`, has real labels by people and by a model on
the same rows. A made-up file of 6,000 posts takes its rows from those, with the first model's
labels unless a case has several. Its groups, months and authors are drawn so that stance depends on
each. The minority is drawn more thickly than the rest, and the model errs more often on its posts.
Sheets are drawn by `sample`, and estimates made by `shares` and `regress`.

Where groups cut across the strata, a twentieth of the posts are the press's, which seldom
disagrees. The minority has most of those, and some share of the rest that a sheet can easily miss.
"""

import argparse
import json
import warnings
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

import lm_eval_stance as stance
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.stats.fitting import Family
from lm_eval_stance.labelling.row_record import LETTERS, RowRecorder

POSTS, CHECKED, MONTHS, POSTS_AN_AUTHOR = 6000, 300, 12, 8
NAMES = np.array([*STANCES, None], object)
FITS: dict[Family, tuple[str, Any]] = {
    "logistic": ("disagree ~ minority + month", LogisticRegression(C=np.inf, tol=1e-8)),
    "linear": ("disagree ~ minority + month", LinearRegression()),
    "poisson": ("replies ~ minority + disagree", PoissonRegressor(alpha=0, tol=1e-8)),
}


class Real(NamedTuple):
    """People's labels and one model's on a dataset's rows."""

    gold: Integers
    labels: Integers  # 3 where there is none
    probabilities: Floats | None


def read_real(path: Path) -> Real:
    samples = [json.loads(line) for line in path.read_text(encoding="utf-8").rstrip().split("\n")]
    samples = [each for each in samples if each["filter"] in ("none", "stance")]
    samples.sort(key=lambda each: each["doc"]["id"])
    gold, labels = np.array([[[*STANCES, None].index(s) for s in e["macro_f1"]] for e in samples]).T
    given = [json.loads(each["filtered_resps"][0]).get("probabilities") for each in samples]
    probabilities = np.array([list(each.values()) for each in given]) if all(given) else None
    return Real(gold, labels, probabilities)


@dataclass(frozen=True)
class Case:
    any_table: bool = False  # with a column of chances, by which each row was drawn on its own
    where: bool = False
    grown: bool = False  # the last third of the posts came after the sheet's first 200 rows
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
        day=[f"2024-{each + 1:02}-01" for each in month],
        late=1 * (month >= MONTHS / 2),
        source=source[post],
        text=post.astype(str),
        truth=np.where(is_irrelevant[post], "irrelevant", NAMES[gold]),
        likes=np.round(rng.lognormal(1 + 0.4 * (gold == 1), 1.2)),
        replies=rng.poisson(rng.gamma(3, np.exp(0.5 * (gold == 1) + 0.2 * minority) / 3)),
        verified=1 * (rng.random(posts) < 0.7 + 0.1 * (gold == 0)),
    )


def labelled(
    posts: pd.DataFrame, real: Real, *, earlier: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The posts as `label` would give them, had that model been run."""
    labels, rows = NAMES[real.labels[posts["source"]]], RowRecorder()
    for number, (text, label) in enumerate(zip(posts["text"].tolist(), labels, strict=True), 1):
        rows.add(number, Post(text, "it"), LETTERS[label])
    frame = posts.assign(stance=labels, stance_row=np.arange(1, len(posts) + 1))
    if real.probabilities is not None:
        frame[[f"stance_p_{each}" for each in STANCES]] = real.probabilities[posts["source"]]
    frame.attrs["stance"] = {
        **{"format_version": 5, "date": "", "versions": {"lm_eval_stance": ""}, "model": "real"},
        **{"adapters": [], "schemes": ["nli"], "calibrated": False, "stance_column": "stance"},
        **{"layout": {"text_column": "text", "target": "it"}, "seen_posts": {}, "stances": {}},
        "statuses": {"ok": len(posts)},
        "rows": rows.packed().model_dump(),
        "earlier": [] if earlier is None else [earlier.attrs["stance"]["rows"]],
    }
    return frame


def coded(
    posts: pd.DataFrame, reals: Sequence[Real], rng: np.random.Generator, case: Case
) -> dict[str, Any]:
    """The arguments that `shares` and `regress` have in common."""
    counting = {"weight": "likes"} if case.weight else {"unit": "author"} if case.unit else {}
    given = {
        "where": "verified == 1" if case.where else None,
        "ignore": ["irrelevant"] * case.ignore,
        **counting,
    }
    if case.any_table:
        table = labelled(posts, reals[0])
        pull = (1 + posts["minority"]) * (np.sqrt(posts["likes"] + 1) if case.weight else 1)
        table.attrs, table["chance"] = {}, (CHECKED * pull / pull.sum()).clip(upper=1)
        table["coder"] = posts["truth"].where(rng.random(len(posts)) < table["chance"])
        return given | {
            "labelled": table,
            "predicted": "stance",
            "human": "coder",
            "chance": "chance",
        }

    def filled(frame: pd.DataFrame, rows: int, earlier: pd.DataFrame | None) -> pd.DataFrame:
        strata = "minority" if case.outside_the_press is None else "press"
        sheet = stance.sample(
            frame,
            rows,
            strata=strata,
            seed=seed,
            extend=earlier,
            weight=counting.get("weight"),
            unit=counting.get("unit"),
        )
        return sheet.assign(stance=posts["truth"].to_numpy()[sheet["row"] - 1])

    seed, first, sheet = int(rng.integers(2**31)), None, None
    if case.grown:
        first = labelled(posts[: 2 * POSTS // 3], reals[0])
        sheet = filled(first, 2 * CHECKED // 3, None)
    frames = [
        labelled(posts, each, earlier=first) for each in (reals if case.several else reals[:1])
    ]
    return given | {"labelled": frames, "checked": filled(frames[0], CHECKED, sheet)}


def counted(posts: pd.DataFrame, case: Case, within: Sequence[str] = ()) -> pd.DataFrame:
    """The posts that an estimate speaks of, each with its `count`."""
    posts = posts[(posts["verified"] == 1) | (not case.where)]
    counts = posts["likes"] if case.weight else 1.0
    if case.unit:
        counts = 1 / posts.groupby(["author", *within])["month"].transform("size")
    posts = posts.assign(count=counts, disagree=1 * (posts["truth"] == "disagree"))
    return posts[posts["truth"] != "irrelevant"]


def true_shares(posts: pd.DataFrame, case: Case, by: list[str]) -> pd.Series:
    totals = counted(posts, case, by).groupby([*by, "truth"])["count"].sum()
    return totals / (totals.groupby(by).transform("sum") if by else totals.sum())


def share_trials(
    posts: pd.DataFrame, given: dict[str, Any], case: Case
) -> Iterator[tuple[str, bool]]:
    """Whether each interval that is given holds the truth, which is that of this file."""
    found = stance.shares(**given, by=["minority", "day:month"])
    by_group, whole = (stance.shares(**given, by=by) for by in (["minority"], []))
    overall, of_groups = (true_shares(posts, case, by) for by in ([], ["minority"]))
    for row in whole.dropna().itertuples():
        yield "a share", row.low <= overall[row.stance] <= row.high
    for row in by_group.query("minority == '1'").dropna().itertuples():
        yield "the minority's share", row.low <= of_groups[1].get(row.stance, 0) <= row.high
    for row in by_group.differences.itertuples():
        gap = of_groups[1].get(row.stance, 0) - of_groups[0][row.stance]
        yield "a difference", row.low <= gap <= row.high
    own = counted(posts, case, ["month"])
    for row in found.trends.itertuples():
        if getattr(row, "minority", "all rows") == "all rows":
            slope = np.polyfit(own["month"], own["truth"] == row.stance, 1, w=own["count"] ** 0.5)[
                0
            ]
            yield "a trend", row.low <= slope <= row.high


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
        posts = make_posts(reals[0], POSTS, rng, case)
        with warnings.catch_warnings(action="ignore"):
            given = coded(posts, reals, rng, case)
            for what, is_held in share_trials(posts, given, case):
                trials[what].append(is_held)
            for family, (formula, _) in FITS.items():
                with suppress(stance.StanceError):
                    cluster = "text" if case.copies else "author"
                    fit = stance.regress(**given, formula=formula, family=family, cluster=cluster)[
                        1:
                    ]
                    trials[family] += list(
                        (fit["low"] <= truths[family]) & (truths[family] <= fit["high"])
                    )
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
