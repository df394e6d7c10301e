"""Finds again which stratum each post was in when a sheet was drawn.

The sheet says so only of its own rows, and the columns may have been changed or dropped since.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Integers, Posts
from lm_eval_stance.estimation.sheets.draws import Code, Draw
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import Split, grouping, splits_named
from lm_eval_stance.tables.posts.fields import has_field
from lm_eval_stance.tables.table import Columns


def strata_in(codes: Iterable[Code]) -> tuple[Integers, Integers]:
    """Each row's stratum, and each stratum's size."""
    found = [(code.stratum, code.size) for code in codes]
    distinct, strata = np.unique(found, axis=0, return_inverse=True)
    return strata, distinct[:, 1]


def remaining_splits(draw: Draw, table: Columns) -> list[Split]:
    """The draw's strata whose columns the table still has."""
    splits = []
    for name in draw.strata:
        with suppress(StanceError):
            splits += splits_named([name], table)
    return [each for each in splits if has_field(table.columns, each.field)]


def known_parts(
    posts: Posts, splits: Sequence[Split], drawn: dict[int, Code], order: DateOrder | None
) -> Integers:
    """For each post, a number that it shares with all that may be in its stratum.

    A column counts only if it still gives the sizes that the sheet records.
    """
    at, (strata, sizes) = np.searchsorted(posts.numbers, list(drawn)), strata_in(drawn.values())
    parts = np.zeros(len(posts), np.int64)
    for split in splits:
        with suppress(StanceError):
            values = grouping(posts, split, order).codes + len(sizes)
            links = coo_array((np.ones(len(at)), (values[at], strata)), (values.max() + 1,) * 2)
            count, linked = connected_components(links, directed=False)
            recorded = np.bincount(linked[: len(sizes)], sizes, count)
            if np.array_equal(np.bincount(linked[values], minlength=count), recorded):
                parts = np.unique(parts * count + linked[values], return_inverse=True)[1]
    return parts
