"""Reads a model's labels, people's and their chances from the columns of any table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.evidence import Evidence
from lm_eval_stance.estimation.posts import ModelLabels, Posts, Texts
from lm_eval_stance.estimation.sheets.classes import UNSURE, ClassReader
from lm_eval_stance.estimation.sheets.codings import listed_rows
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Checked, Floats, Integers
from lm_eval_stance.estimation.variables.columns import as_variable
from lm_eval_stance.estimation.variables.groups import tidied
from lm_eval_stance.tables.cells import listed, name_key
from lm_eval_stance.tables.table import Columns

EQUAL = "equal"
# Beside a column of chances, columns with these endings may say more of the draw.
STRATUM, UNIT = "_stratum", "_unit"
_MOST_DEVIATIONS, _MOST_GAP = 4, 0.1  # between a table's rows and what its chances add up to


def chance_fields(table: Columns, chance: str | None) -> list[str]:
    """The columns that say how the coded rows were drawn."""
    if not chance or name_key(chance) == EQUAL:
        return []
    return [chance, *filter(table.has, (chance + STRATUM, chance + UNIT))]


def read_model(
    texts: Texts,
    name: str,
    probabilities: Floats | None,
    reader: ClassReader,
    of_people: Sequence[str] | None,
) -> ModelLabels:
    """Another tool's labels. Its classes must be stances, or else ones that people used too."""
    classes, labels = _classes(texts, reader)
    if not classes:
        raise StanceError(f"The column {name!r} has no labels.")
    if of_people is None:
        reader.check(f"The column {name!r}", any_names=True)
    elif unknown := [
        each for each in classes if each not in (*STANCES, *of_people) and not reader.knows(each)
    ]:
        raise StanceError(
            f"The column {name!r} has labels that people never gave: {listed(unknown, 12)}. Say "
            "what each means with --label-map, where skip is no label."
        )
    if UNSURE in classes:
        labels[labels == classes.index(UNSURE)] = NO_LABEL
    return ModelLabels(name, classes, labels, probabilities, np.zeros(len(labels), bool))


def read_people(posts: Posts, human: str, chance: str, reader: ClassReader) -> Evidence:
    """People's labels in a column that is blank wherever a row was not drawn."""
    texts = posts.fields[human]
    classes, people = _classes(texts, reader)
    reader.check(f"The column {human!r}", any_names=True)
    is_open = np.isin(people, [at for at, each in enumerate(classes) if each == UNSURE])
    is_open |= (people == NO_LABEL) & (tidied(texts) != "")
    if is_open.any():
        raise StanceError(
            f"{human} is unsure of row {listed_rows(posts.numbers[is_open].tolist())}, or skips "
            "it. Leaving out hard rows would bias the estimates, so give each a class."
        )
    if not len(at := np.flatnonzero(people != NO_LABEL)):
        raise StanceError(f"The column {human!r} has no labels.")
    if name_key(chance) == EQUAL:
        weights = np.full(len(posts), len(posts) / len(at))
        return Evidence(Checked(at, people[at], weights, np.zeros(len(at), np.int64)), classes)
    strata, units = (posts.fields.get(chance + end) for end in (STRATUM, UNIT))
    checked = Checked(
        at,
        people[at],
        _weights(posts.fields[chance], chance, at),
        np.zeros(len(at), np.int64) if strata is None else pd.factorize(strata[at])[0],
        None if units is None else pd.factorize(np.where(units == "", posts.numbers, units))[0],
    )
    _check_adds_up(checked, chance)
    return Evidence(checked, classes)


def _classes(texts: Texts, reader: ClassReader) -> tuple[list[str], Integers]:
    codes, found = pd.factorize(texts)
    counts = np.bincount(codes).tolist()
    places, classes = pd.factorize(np.array(list(map(reader.read, found, counts)), object))
    return list(classes), places[codes]


def _weights(texts: Texts, name: str, at: Integers) -> Floats:
    """One over each chance. A row that was not drawn may lack one, and then gets the lowest."""
    chances = as_variable(texts, name)
    if chances.dtype != float or (chances < 0).any() or (chances > 1).any():
        raise StanceError(
            f"{name} must have each row's chance of being drawn, from 0 to 1. If it has weights, "
            f"give one over each. If all rows had the same chance, give --chance {EQUAL}."
        )
    if not (chances[at] > 0).all():
        raise StanceError(f"{name} is blank or 0 in a row that was coded. Give each its chance.")
    if missed := int((chances.drop(at) == 1).sum()):
        raise StanceError(f"{name} is 1 in {missed:,} rows that were not coded. Code those too.")
    with np.errstate(divide="ignore"):
        return np.asarray(1 / chances.fillna(chances[at].min()), float)


def check_is_random(model: ModelLabels, checked: Checked) -> None:
    """Refuses chances under which the coded rows would not have had these labels of a model's."""
    could_be, copies = np.isfinite(checked.post_weights), checked.copies
    for place, name in enumerate(model.classes):
        is_own = (model.labels == place) & could_be
        weights, expected = checked.weights * is_own[checked.at], int(is_own.sum())
        seen = (weights * (weights - 1)) @ copies[checked.at]
        variance = max(seen, (checked.post_weights[is_own] - 1) @ copies[is_own], 1)
        if abs(weights.sum() - expected) > _MOST_DEVIATIONS * np.sqrt(variance):
            raise StanceError(
                f"The coded rows are not as --chance says: they stand for {weights.sum():,.0f} "
                f"rows that {model.name} calls {name}, and the table has {expected:,}. If they "
                "were drawn by the model's label, give a column of each row's chance."
            )


def _check_adds_up(checked: Checked, name: str) -> None:
    weights, posts = checked.weights, int(np.isfinite(checked.post_weights).sum())
    copies = checked.checked_totals(np.ones(len(checked)))
    own = weights[checked.firsts]
    allowed = _MOST_DEVIATIONS * np.sqrt((own * (own - 1)) @ copies**2)
    gap = abs(weights.sum() - posts)
    if gap > max(allowed, _MOST_GAP * posts) or (checked.is_census and (weights > 1).any()):
        raise StanceError(
            f"By {name}, the coded rows stand for {weights.sum():,.0f} rows, and the table has "
            f"{posts:,}. It must hold every row that could have been drawn, coded or not."
        )
