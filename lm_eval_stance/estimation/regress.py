"""`stance regress`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
from scipy.linalg import qr
from tabulate import tabulate

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.checked_file import CheckedFile, read_checked_file
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.output import methods, model_tables
from lm_eval_stance.estimation.output.estimation import Drawing, Estimation, figure
from lm_eval_stance.estimation.posts import ModelLabels
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Checked, Floats, Integers, one_hot
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE, FEWEST_FOR_A_SLOPE
from lm_eval_stance.estimation.stats.fitting import (
    Family,
    NoSolution,
    TooFewRows,
    corrected_fit,
    solve,
)
from lm_eval_stance.estimation.variables.counting import owners
from lm_eval_stance.estimation.variables.formula import MOST_TERMS, Matrices, StanceFormula
from lm_eval_stance.estimation.variables.groups import tidied
from lm_eval_stance.tables.cells import listed, name_key

_UNITS = {"logistic": "log-odds of {}", "linear": "{}", "poisson": "log of the mean of {}"}
_OF_POSTS = "stance_post"  # a field for the post that a row is of, where each has several targets
_ROWS_A_TERM = 10
_FEWEST_CLUSTERS, _FEW_CLUSTERS = 10, 40
_MORE = "Check more rows with stance sample --extend, or use a simpler formula."


@dataclass(frozen=True)
class Specification:
    """The options of `regress` that `shares` lacks."""

    formula: str
    cluster: str | None = None
    family: Family | None = None  # by default, logistic for an outcome of 0 or 1
    target: str | None = None  # the only one whose rows are used


def fit_regression(
    inputs: Inputs, model: Specification
) -> tuple[Estimation, CheckedFile, Specification]:
    """The corrected regression, and the posts and options that would give it again."""
    if model.family not in (None, *get_args(Family)):
        raise StanceError(f"The family must be {' or '.join(_UNITS)}, not {model.family!r}.")
    if not inputs.answers and not inputs.human:
        raise StanceError("A regression needs people's labels. Give --checked, or --human.")
    formula, model = (
        StanceFormula(model.formula, inputs),
        replace(model, cluster=model.cluster or inputs.unit),
    )
    whole = read_checked_file(inputs, [*formula.fields, *filter(None, [model.cluster])])
    chosen = whole.only(_of_target(whole, model, formula))
    # A post's rows for several targets are not independent.
    if (
        inputs.ours
        and (targets := len(inputs.ours.targets))
        and not (model.cluster or model.target)
    ):
        numbers = ((chosen.posts.numbers - 1) // targets + 1).astype(str).astype(object)
        posts = replace(chosen.posts, fields=chosen.posts.fields | {_OF_POSTS: numbers})
        chosen = replace(chosen, posts=posts, variables=[*chosen.variables, _OF_POSTS])
        model = replace(model, cluster=_OF_POSTS)
    found = formula.matrices(chosen, model.family)
    study, family, models = found.study, found.design.family, found.study.posts.models
    assert study.checked is not None
    clusters = _clusters(study, model.cluster)
    _check_is_estimable(found, study.checked)
    fitted = partial(_fitted, found, study.checked, clusters)
    table = fitted(models)
    by_model = {each.name: fitted([each]) for each in (models if models[1:] else ())}
    compared = model_tables.models_table(by_model, table)
    quality = model_tables.quality_table(study, [])

    unit = _UNITS[family].format(found.outcome)
    estimate = "corrected" if study.is_corrected else "people's labels alone"
    heading = (
        f"A {_named(family)} model of {printable(model.formula)}, on {len(study.posts):,} posts "
        f"of which {study.coded_rows:,} were checked.\nEach figure is a change in the "
        f"{printable(unit)}."
    )
    ignored = 0  # with every post checked, the ignored ones are simply dropped
    if study.checked.is_census and chosen.checked:
        ignored = int((chosen.checked.classes >= study.kept).sum())
    incomplete = max(len(chosen.posts) - len(study.posts) - ignored, 0)
    own_notes = list(_notes(incomplete, clusters))
    parts = [
        heading,
        _text(table, models[0].name if models[1:] else "uncorrected", estimate),
        model_tables.models_text(compared, ["term"], figure),
        model_tables.quality_text(quality) if by_model else "",
        "\n".join([*(chosen if ignored else study).notes(), *own_notes]),
    ]
    drawings = {
        "coefficients": Drawing("coefficients_figure", (table, f"change in the {unit}", estimate))
    }
    if by_model:
        drawings["models"] = Drawing("models_figure", (compared, ["term"], f"change in the {unit}"))
    estimation = Estimation(
        {
            "coefficients": table,
            "models": compared,
            "quality": quality if by_model else quality[:0],
        },
        "\n\n".join(filter(None, parts)),
        methods.of_study(study, _analysis(study, model, family, incomplete, clusters)),
        drawings,
        [*study.caveats(), *own_notes],
        (len(study.posts), study.coded_rows),
    )
    return estimation, chosen, model


def _fitted(
    found: Matrices, checked: Checked, clusters: Integers | None, models: Sequence[ModelLabels]
) -> pd.DataFrame:
    """The table of coefficients, with the help of these models. The naive ones are the first's."""
    try:
        fit = corrected_fit(found.design, found.study.said_by(models), checked, clusters)
    except NoSolution as error:
        raise StanceError(
            f"{found.terms[error.term]} has no finite estimate: once corrected, some posts' chance "
            f"of {found.outcome} is 0 or 1. {_MORE}"
        ) from None
    except TooFewRows as error:
        inputs = found.study.inputs
        raise StanceError(
            f"Too few checked rows: {found.terms[error.term]} rests on the worth of "
            f"{int(error.rows)}, and needs {FEWEST_FOR_A_SLOPE}. Few were drawn from the strata or "
            f"the extreme values that bear on it most. {_MORE}"
            + " Give that command the same --weight or --unit."
            * bool(inputs.weight or inputs.unit)
        ) from None
    naive = _naive(found, models[0].labels) if models else np.nan
    return pd.DataFrame({"term": found.terms, "naive": naive, **vars(fit)})


def _named(family: str) -> str:
    return family.replace("poisson", "Poisson")


def _of_target(study: CheckedFile, model: Specification, formula: StanceFormula) -> Integers:
    targets, everything, ours = study.targets, np.arange(len(study.posts)), study.inputs.ours
    names = targets.values if targets else ours.layout.targets if ours else []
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


def _clusters(study: CheckedFile, column: str | None) -> Integers | None:
    if not column:
        return None
    targets, texts = (
        study.inputs.ours.targets if study.inputs.ours else [],
        study.posts.fields[column],
    )
    if len(set(tidied(texts)) - {"", "[deleted]"}) < _FEWEST_CLUSTERS:
        raise StanceError(
            f"{column} has under {_FEWEST_CLUSTERS} values, too few to cluster by. Put it "
            "in the formula instead."
        )
    return owners(texts, column, (study.posts.numbers - 1) // max(len(targets), 1))


def _check_is_estimable(found: Matrices, checked: Checked) -> None:
    design, terms, is_census = found.design, found.terms, checked.is_census
    own = np.arange(len(checked)) if is_census else checked.firsts
    own = own[(checked.classes[own] < len(design.matrices)) & (design.counts[checked.at[own]] > 0)]
    at, people, rows = checked.at[own], checked.classes[own], len(own)
    if len(terms) > MOST_TERMS:
        raise StanceError(f"The formula gives {len(terms)} terms, and {MOST_TERMS} is the most.")
    needed = len(terms) + 1 if is_census else max(FEWEST_FOR_A_SHARE, _ROWS_A_TERM * len(terms))
    if rows < needed:
        raise StanceError(
            f"Too few checked rows: {len(terms)} terms need {needed}, not {rows}. {_MORE}"
        )
    part = design.rows(at)
    matrix, outcome = np.choose(people[:, None], part.matrices), np.choose(people, part.outcomes)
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
        solve(part, one_hot(people, len(design.matrices)))
    except NoSolution as error:
        raise StanceError(
            f"Separation: among the checked rows, {terms[error.term]} predicts {found.outcome} "
            "perfectly, so it has no finite estimate. Check more rows, drop or merge that term, or "
            "give --family linear."
        ) from None


def _naive(found: Matrices, labels: Integers) -> Floats:
    classes = len(found.design.matrices)
    labelled = np.flatnonzero((labels != NO_LABEL) & (labels < classes))
    try:
        if len(labelled) > len(found.terms):
            return solve(found.design.rows(labelled), one_hot(labels[labelled], classes))
    except NoSolution:
        pass
    return np.full(len(found.terms), np.nan)


def _text(table: pd.DataFrame, naive: str, estimate: str) -> str:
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
    headers = [
        "term",
        printable(f"naive ({naive})"),
        estimate,
        "standard error",
        "95% interval",
        "p",
    ]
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
        "correcting for the model's errors" if study.is_corrected else "weighting the checked rows"
    )
    yield (
        f"We fitted the {_named(family)} regression {model.formula} to those {len(study.posts):,}, "
        f"{correction} by design-based supervised learning (Egami et al. 2023)."
    )
    if incomplete:
        yield f"Another {incomplete:,} lacked one of its variables, and were left out."
    kind, column = "robust (sandwich) ones", "post" if model.cluster == _OF_POSTS else model.cluster
    if clusters is not None:
        kind = f"clustered by {column} ({clusters.max() + 1:,} clusters)"
    yield f"Standard errors are {kind}, and cover the sampling of both posts and checked rows."
