"""Splits posts by their values in a column, or by the period of a date."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Posts, Texts
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.variables.dates import PERIODS, DateOrder, periods_of
from lm_eval_stance.tables.cells import MISSING_MARKS, ROUNDED_ID, name_key
from lm_eval_stance.tables.table import Columns

_REGION_CODE = re.compile("[A-Z]{2}|EMEA|APAC")


class Split(NamedTuple):
    """A way to group posts, as a user names it: `party`, or `created:month`."""

    field: str
    period: str | None = None

    def __str__(self) -> str:
        return f"{self.field}:{self.period}" if self.period else self.field


@dataclass(frozen=True)
class Grouping:
    """Posts, as one split parts them."""

    split: Split
    codes: Integers  # for each post, its value's place
    values: list[str]  # in order. A missing one is empty
    times: Floats | None  # for each post, its period's place in time


def splits_named(names: Sequence[str], table: Columns) -> list[Split]:
    """The splits that a user named, perhaps with commas between them."""
    splits = []
    for name in names:
        if not table.has(name) and "," in name:
            splits += splits_named(
                [each.strip() for each in name.split(",") if each.strip()], table
            )
            continue
        field, colon, period = name.rpartition(":")
        if table.has(name) or not colon:
            field, period = name, ""
        elif (period := name_key(period)) not in PERIODS:
            raise StanceError(f"In {name}, the period must be one of {', '.join(PERIODS)}.")
        own_name = table.columns[table.column(field)] if table.has(field) else field
        splits.append(Split(own_name, period or None))
    return list(dict.fromkeys(splits))


def grouping(posts: Posts, split: Split, order: DateOrder | None) -> Grouping:
    """Parts the posts, which must have the split's field."""
    texts, times = tidied(posts.fields[split.field]), None
    if split.period:
        times, texts = periods_of(texts, split.period, split.field, order)
    codes, found = pd.factorize(texts)
    check_not_rounded(found, split.field)
    ranked = sorted(range(len(found)), key=lambda at: natural_order(found[at]))
    return Grouping(split, np.argsort(ranked)[codes], [found[at] for at in ranked], times)


def tidied(texts: Texts) -> Texts:
    """Spellings that differ in case or spacing become the first, and a missing mark is empty."""
    codes, found = pd.factorize(texts)
    firsts = dict.fromkeys(MISSING_MARKS - {"na"} if _na_is_a_name(found) else MISSING_MARKS, "")
    spelt = [firsts.setdefault(" ".join(each.casefold().split()), each) for each in found]
    return np.asarray(np.array(spelt, object)[codes])


def _na_is_a_name(values: Collection[str]) -> bool:
    """Whether NA is North America: among other such codes, or words whose gaps are left blank."""
    others = [each for each in values if each and each.casefold() not in MISSING_MARKS]
    if "NA" not in values or any(re.search(r"(?i)\d|^(true|false)$", each) for each in others):
        return False
    are_codes = all(map(str.isupper, others)) and any(map(_REGION_CODE.fullmatch, others))
    return are_codes or (bool(others) and "" in values)


def check_not_rounded(values: Iterable[str], name: str) -> None:
    """Refuses ids that have lost their last digits. `values` has each once."""
    rounded = list(filter(ROUNDED_ID.fullmatch, values))
    if len(rounded) > 2 or not all(map(str.isdecimal, rounded)):
        raise StanceError(
            f"{name} has {rounded[0]!r}, a long id that a spreadsheet has rounded, so different "
            "ones now look alike. Take that column from the original file again, as text."
        )


def natural_order(value: str) -> tuple[bool, float, list[str]]:
    """Numbers by size, then words, then what is missing."""
    number = float(value) if re.fullmatch(r"-?\d+(\.\d+)?", value) else np.inf
    parts = re.split(r"(\d+)", value.casefold())
    return not value, number, [each.zfill(20) if each.isdecimal() else each for each in parts]


def crossed(groupings: Sequence[Grouping], posts: int) -> tuple[Integers, list[tuple[str, ...]]]:
    """Each post's group, and each group's values, in order."""
    codes = np.zeros(posts, np.int64)
    firsts = codes[:1]
    for each in groupings:
        joined = codes * len(each.values) + each.codes
        _, firsts, codes = np.unique(joined, return_index=True, return_inverse=True)
    return codes, [tuple(each.values[each.codes[at]] for each in groupings) for at in firsts]
