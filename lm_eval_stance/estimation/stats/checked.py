"""The random sample that people labelled, as arrays. Every estimate is made from one."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Booleans = NDArray[np.bool_]

NO_LABEL = -1  # beside the classes' places


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


def one_hot(labels: Integers, classes: int) -> Floats:
    """A column for each class. A row with no label, or with a later class, has none."""
    return np.asarray(labels[:, None] == np.arange(classes), float)


@dataclass(frozen=True)
class Checked:
    """Some posts, and people's labels on a random sample of them.

    What was drawn is a *unit*: a post with all its copies, which one label serves.
    """

    at: Integers  # each checked post's place among the posts, in order
    classes: Integers  # each checked post's
    post_weights: Floats  # every post's: one over its chance of being drawn, or the most it can be
    strata: Integers  # each checked post's, where a stratum's number of units was fixed
    units: Integers | None = None  # every post's, unless each is its own
    part_of: "Checked | None" = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def weights(self) -> Floats:
        """The posts that each checked one stands for."""
        return self.post_weights[self.at]

    @property
    def is_census(self) -> bool:
        return 0 < len(self.at) == len(self.post_weights)

    def part(self, members: Integers, rows: Integers | None = None) -> "Checked":
        """The sample among the posts at these places. `rows` spares finding their checked ones."""
        rows = np.flatnonzero(np.isin(self.at, members)) if rows is None else rows
        return Checked(
            np.searchsorted(members, self.at[rows]),
            self.classes[rows],
            self.post_weights[members],
            self.strata[rows],
            None if self.units is None else self.units[members],
            self.part_of or self,
        )

    @cached_property
    def by_stratum(self) -> tuple[Floats, Floats]:
        """For each stratum of the whole draw, its units, and their chances of being missed."""
        if self.part_of:
            return self.part_of.by_stratum
        strata = self.strata[self.firsts]
        missed = 1 - 1 / self.weights[self.firsts]
        return np.bincount(strata).astype(float), np.bincount(strata, missed).astype(float)

    @cached_property
    def _of_posts(self) -> tuple[Integers, Integers]:
        if self.units is None:
            return (np.arange(len(self.post_weights)),) * 2
        return np.unique(self.units, return_index=True, return_inverse=True)[1:]

    @cached_property
    def _of_checked(self) -> tuple[Integers, Integers, Integers]:
        return np.unique(self._of_posts[1][self.at], return_index=True, return_inverse=True)

    @property
    def drawn(self) -> Integers:
        """The checked units' places among all units."""
        return self._of_checked[0]

    @property
    def firsts(self) -> Integers:
        """For each checked unit, the place among the checked posts of its first."""
        return self._of_checked[1]

    @property
    def unit_of_checked(self) -> Integers:
        """For each checked post, its unit's place among the checked units."""
        return self._of_checked[2]

    @property
    def copies(self) -> Integers:
        """For every post, how many its unit has."""
        return np.bincount(self._of_posts[1])[self._of_posts[1]]

    def per_unit(self, of_posts: Floats) -> Floats:
        """What a unit's posts have in common, for every unit."""
        return of_posts if self.units is None else of_posts[self._of_posts[0]]

    def totals(self, of_posts: Floats) -> Floats:
        """A figure's sum over each unit's posts."""
        return of_posts if self.units is None else sums(self._of_posts[1], of_posts)

    def checked_totals(self, of_checked: Floats) -> Floats:
        """The same, for a figure that only the checked posts have."""
        return of_checked if self.units is None else sums(self.unit_of_checked, of_checked)


def sums(groups: Integers, values: Floats) -> Floats:
    """The sum of the rows in each group. The groups are numbered from 0."""
    if values.ndim == 1:
        return np.asarray(np.bincount(groups, values), float)
    return np.column_stack([np.bincount(groups, each) for each in values.T])
