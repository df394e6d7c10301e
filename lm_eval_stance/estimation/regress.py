"""`stance regress`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import qr
from tabulate import tabulate

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.checked_file import CheckedFile, read_study
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.output import methods
from lm_eval_stance.estimation.output.estimation import Drawing, Estimation, figure
from lm_eval_stance.estimation.posts import NO_LABEL, Floats, Integers, one_hot
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE, FEWEST_FOR_A_SLOPE
from lm_eval_stance.estimation.stats.fitting import (
    NoSolution,
    Sample,
    TooFewRows,
    corrected_fit,
    solve,
)
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.formula import MOST_TERMS, Matrices, StanceFormula
from lm_eval_stance.estimation.variables.groups import check_not_rounded, tidied
from lm_eval_stance.tables.cells import listed, name_key

FAMILIES = ("logistic", "linear")
_ROWS_A_TERM = 10
_FEWEST_CLUSTERS, _FEW_CLUSTERS = 10, 40
_MORE = "Check more rows with stance sample --extend, or use a simpler formula."


@dataclass(frozen=True)
class Specification:
    formula: str
    cluster: str | None = None
    family: str | None = None  # by default, logistic for an outcome of 0 or 1
    target: str | None = None  # the only one whose rows are used
    dates: DateOrder | None = None


def fit_regression(labelled: LabelledFile, answers: Codings, model: Specification) -> Estimation:
    if model.family not in (None, *FAMILIES):
        raise StanceError(f"The family must be {' or '.join(FAMILIES)}, not {model.family!r}.")
    formula = StanceFormula(model.formula, labelled)
    study = read_study(
        labelled, answers, [*formula.fields, *filter(None, [model.cluster])], model.dates
    )
    posts, evidence = study.posts, study.evidence
    assert evidence is not None
    chosen = _of_target(study, model, formula)
    checked = evidence.checked
    found = formula.matrices(posts, chosen, checked, model.dates, model.family)
    study, design, labels = replace(study, used=found.at), found.design, posts.labels[found.at]
    rows = study.checked_rows
    places = np.searchsorted(found.at, checked.at[rows])
    sample = Sample(places, checked.stances[rows], checked.post_weights[found.at])
    clusters = _clusters(study, model, found.at)
    _check_is_estimable(found, sample)

    scores = np.empty((len(labels), 0)) if evidence.doubt else one_hot(labels)
    if posts.probabilities is not None and not evidence.doubt:
        scores = np.column_stack([scores, posts.probabilities[found.at]])
    try:
        fit = corrected_fit(design, scores, sample, clusters)
    except NoSolution as error:
        raise StanceError(
            f"{found.terms[error.term]} has no finite estimate: once corrected, some posts' chance "
            f"of {found.outcome} is 0 or 1. {_MORE}"
        ) from None
    except TooFewRows as error:
        raise StanceError(
            f"Too few checked rows: {found.terms[error.term]} rests on the worth of "
            f"{int(error.rows)}, and needs {FEWEST_FOR_A_SLOPE}. Few were drawn from the strata or "
            f"the extreme values that bear on it most. {_MORE}"
        ) from None
    table = pd.DataFrame({"term": found.terms, "naive": _naive(found, labels), **vars(fit)})

    family = FAMILIES[0] if design.is_logistic else FAMILIES[1]
    unit = f"log-odds of {found.outcome}" if design.is_logistic else found.outcome
    estimate = "people's labels alone" if evidence.doubt else "corrected"
    heading = (
        f"A {family} model of {printable(model.formula)}, on {len(found.at):,} posts of which "
        f"{len(sample.at):,} were checked.\nEach figure is a change in the {printable(unit)}."
    )
    incomplete = len(chosen) - len(found.at)
    own_notes = list(_notes(incomplete, clusters))
    notes = [*study.notes(), *own_notes]

    analysis = _analysis(study, model, family, incomplete, clusters)
    return Estimation(
        {"coefficients": table},
        "\n\n".join(filter(None, [heading, _text(table, estimate), "\n".join(notes)])),
        methods.of_study(study, analysis),
        Drawing("coefficients_figure", (table, f"change in the {unit}", estimate)),
        [*study.caveats(), *own_notes],
    )


def _of_target(study: CheckedFile, model: Specification, formula: StanceFormula) -> Integers:
    targets, everything = study.targets, np.arange(len(study.posts))
    names = targets.values if targets else study.labelled.layout.targets
    if model.target:
        if name_key(model.target) not in (keys := list(map(name_key, names))):
            raise StanceError(
                f"No post has the target {model.target!r}. They have {listed(names)}."
            )
        return (
            everything[targets.codes == keys.index(name_key(model.target))]
            if targets
            else everything
        )
    if (
        targets
        and study.has_rival_targets
        and name_key(targets.split.field) not in map(name_key, formula.fields)
    ):
        raise StanceError(
            f"Stances toward {listed(names, 3)} do not add up to one thing. Choose one with "
            f"--target, or put {targets.split.field} in the formula."
        )
    return everything


def _clusters(study: CheckedFile, model: Specification, at: Integers) -> Integers | None:
    targets = len(study.labelled.targets)
    posts = (study.posts.numbers[at] - 1) // max(targets, 1)
    if not model.cluster:  # a post's rows for several targets are not independent
        return np.unique(posts, return_inverse=True)[1] if targets and not model.target else None
    names = tidied(study.posts.fields[model.cluster][at])
    check_not_rounded(pd.unique(names), model.cluster)
    # A post with no known author stands alone.
    is_unknown = (names == "") | (names == "[deleted]")
    if len(set(names[~is_unknown])) < _FEWEST_CLUSTERS:
        raise StanceError(
            f"{model.cluster} has under {_FEWEST_CLUSTERS} values, too few to cluster by. Put it "
            "in the formula instead."
        )
    return np.asarray(pd.factorize(np.where(is_unknown, posts, names))[0])


def _check_is_estimable(found: Matrices, sample: Sample) -> None:
    design, terms, rows = found.design, found.terms, len(sample.at)
    if len(terms) > MOST_TERMS:
        raise StanceError(f"The formula gives {len(terms)} terms, and {MOST_TERMS} is the most.")
    is_census = rows == len(found.at)
    needed = len(terms) + 1 if is_census else max(FEWEST_FOR_A_SHARE, _ROWS_A_TERM * len(terms))
    if rows < needed:
        raise StanceError(
            f"Too few checked rows: {len(terms)} terms need {needed}, not {rows}. {_MORE}"
        )
    own = design.rows(sample.at)
    matrix = np.choose(sample.stances[:, None], own.matrices)
    outcome = np.choose(sample.stances, own.outcomes)
    for term, values in zip(terms, matrix.T, strict=True):
        unusual = rows - np.unique(values, return_counts=True)[1].max()
        if term != "Intercept" and unusual < _ROWS_A_TERM and not is_census:
            raise StanceError(
                f"Too few checked rows: {unusual} say anything of {term}, which needs "
                f"{_ROWS_A_TERM}. Draw more with stance sample --extend and --strata, or drop it."
            )
    for term, columns in found.categories.items():
        if (in_base := (~matrix[:, columns].any(1)).sum()) < _ROWS_A_TERM and not is_census:
            raise StanceError(
                f"Too few checked rows: {in_base} are in the category that the others of {term} "
                f"are compared with, which needs {_ROWS_A_TERM}. {_MORE}"
            )
    triangle, order = qr(
        matrix / (np.linalg.norm(matrix, axis=0) + 1e-300), mode="r", pivoting=True
    )
    if abs(triangle.diagonal()[-1]) < 1e-7:
        raise StanceError(
            f"Among the checked rows, {terms[order[-1]]} repeats other terms. Drop it."
        )
    rarer = rows - np.unique(outcome, return_counts=True)[1].max()
    if rarer < (1 if is_census else _ROWS_A_TERM):
        raise StanceError(
            f"Too few checked rows: {found.outcome} is the same in all but {rarer}, and at least "
            f"{_ROWS_A_TERM} must differ. Check more rows with stance sample --extend."
        )
    try:
        solve(own, one_hot(sample.stances))
    except NoSolution as error:
        raise StanceError(
            f"Separation: among the checked rows, {terms[error.term]} predicts {found.outcome} "
            "perfectly, so it has no finite estimate. Check more rows, drop or merge that term, or "
            "give --family linear."
        ) from None


def _naive(found: Matrices, labels: Integers) -> Floats:
    labelled = np.flatnonzero(labels != NO_LABEL)
    try:
        if len(labelled) > len(found.terms):
            return solve(found.design.rows(labelled), one_hot(labels[labelled]))
    except NoSolution:
        pass
    return np.full(len(found.terms), np.nan)


def _text(table: pd.DataFrame, estimate: str) -> str:
    lines = [
        [
            printable(row.term),
            figure(row.naive) or "n/a",
            *map(figure, (row.estimate, row.se)),
            f"{figure(row.low)} to {figure(row.high)}",
            "<0.001" if row.p < 0.001 else f"{row.p:.3f}",
        ]
        for row in table.itertuples()
    ]
    headers = ["term", "naive (uncorrected)", estimate, "standard error", "95% interval", "p"]
    return str(tabulate(lines, headers, disable_numparse=True))


def _notes(incomplete: int, clusters: Integers | None) -> Iterable[str]:
    if incomplete:
        yield f"Posts that lack a variable of the formula, left out: {incomplete:,}."
    if clusters is not None and (count := clusters.max() + 1) < _FEW_CLUSTERS:
        yield f"With only {count} clusters, the standard errors are likely to be too small."


def _analysis(
    study: CheckedFile,
    model: Specification,
    family: str,
    incomplete: int,
    clusters: Integers | None,
) -> Iterable[str]:
    correction = (
        "weighting the checked rows"
        if study.evidence and study.evidence.doubt
        else "correcting for the model's errors"
    )
    yield (
        f"We fitted the {family} regression {model.formula} to those {len(study.used):,}, "
        f"{correction} by design-based supervised learning (Egami et al. 2023)."
    )
    if incomplete:
        yield f"Another {incomplete:,} lacked one of its variables, and were left out."
    kind = "robust (sandwich) ones"
    if clusters is not None:
        kind = f"clustered by {model.cluster or 'post'} ({clusters.max() + 1:,} clusters)"
    yield f"Standard errors are {kind}, and cover the sampling of both posts and checked rows."
