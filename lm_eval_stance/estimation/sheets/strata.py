"""The strata of a draw, and which one each post was in when a sheet was drawn.

The sheet says so only of its own rows, and the columns may have been changed or dropped since.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Posts
from lm_eval_stance.estimation.sheets.draws import Code, Draw
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.variables.counting import Counting
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import Split, grouping, splits_named
from lm_eval_stance.tables.posts.fields import has_field
from lm_eval_stance.tables.table import Columns

_SIZE_STEP = 3  # a stratum's posts count within this factor of one another
_EVEN_PART = 0.2  # of the draw ignores weights, so that the sheet also serves without them


class Units:
    """What a draw picks among: each row, or each distinct post with its copies.

    A unit is in the strata of its first row.
    """

    def __init__(self, posts: Posts, draw: Draw) -> None:
        self._posts, self._draw = posts, draw
        self.ids, self.heads, self.of_posts = np.unique(
            posts.copies if draw.distinct else posts.numbers, return_index=True, return_inverse=True
        )
        self._waves = np.searchsorted(np.array(draw.waves, int), posts.numbers, "right")
        self.waves = self._waves[self.heads]

    def sizes(self, *, weighted: bool) -> Floats:
        """How much each counts. Only its own wave matters, so a later one changes nothing."""
        sizes, draw = np.zeros(len(self.ids)), self._draw
        for wave in np.unique(self.waves):
            at = np.flatnonzero(self._waves == wave)
            counts = np.ones(len(at))
            if weighted and (draw.weight or draw.unit):
                own = Counting.of(self._posts.only(at), draw.weight, draw.unit)
                counts = own.counts(np.arange(len(at)))
                counts = _EVEN_PART + (1 - _EVEN_PART) * counts / counts.mean()
            sizes += np.bincount(self.of_posts[at], counts, len(sizes)) * (self.waves == wave)
        return sizes

    def size_classes(self, *, weighted: bool) -> Integers:
        """Equal for units of about one size, and for all of a wave whose sizes differ little."""
        sizes, classes = self.sizes(weighted=weighted), np.zeros(len(self.ids), np.int64)
        for wave in np.unique(self.waves):
            own = sizes[self.waves == wave]
            if own.max() > 2 * _SIZE_STEP * own.min() or own.std() > own.mean() / _SIZE_STEP:
                steps = np.log(own / np.median(own)) / np.log(_SIZE_STEP)
                classes[self.waves == wave] = np.round(steps) - np.round(steps.min())
        return classes

    def parted(self, named: Integers) -> tuple[Integers, Integers]:
        """Each unit's group, by the user's columns and its wave, and its stratum within that."""
        groups = joined(self.waves, named)
        return groups, joined(groups, *(self.size_classes(weighted=each) for each in (False, True)))

    def traits(self, splits: Sequence[Split], order: DateOrder | None) -> Iterable[Integers]:
        """Each thing that parted the units into strata, as far as it can still be read."""
        yield self.waves
        yield self.size_classes(weighted=False)
        with suppress(StanceError, KeyError):
            yield self.size_classes(weighted=True)
        for split in splits:
            with suppress(StanceError):
                yield grouping(self._posts, split, order).codes[self.heads]


def joined(*traits: Integers) -> Integers:
    """A number from 0 for each combination of the traits."""
    codes = np.zeros(len(traits[0]), np.int64)
    for trait in traits:
        codes = np.unique(codes * (trait.max() + 1) + trait, return_inverse=True)[1]
    return codes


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


def remaining_fields(draw: Draw, table: Columns) -> list[str]:
    """The columns that shaped a draw, and that the table still has."""
    counted = [name for name in (draw.weight, draw.unit) if name and has_field(table.columns, name)]
    return [*counted, *(each.field for each in remaining_splits(draw, table))]


def known_parts(
    traits: Iterable[Integers], at: Integers, strata: Integers, sizes: Integers
) -> Integers:
    """For each unit, a number that it shares with all that may be in its stratum.

    The drawn ones are `at`. A trait counts only if it still fits the sizes that the sheet records.
    """
    parts = np.zeros(1, np.int64)
    for trait in traits:
        values = trait + len(sizes)
        links = coo_array((np.ones(len(at)), (values[at], strata)), (values.max() + 1,) * 2)
        count, linked = connected_components(links, directed=False)
        recorded = np.bincount(linked[: len(sizes)], sizes, count)
        fits = (np.bincount(linked[values], minlength=count) <= recorded).all()
        parts = np.unique(parts * count + linked[values] * fits, return_inverse=True)[1]
    return parts
