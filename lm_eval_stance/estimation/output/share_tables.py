"""The tables of shares by group, of differences between groups, and of trends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.posts import ModelLabels
from lm_eval_stance.estimation.stats import estimator
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Booleans, Estimate, Floats, Integers
from lm_eval_stance.estimation.stats.estimator import Group, Share
from lm_eval_stance.estimation.stats.scores import best_scores
from lm_eval_stance.estimation.variables.dates import without_strays
from lm_eval_stance.estimation.variables.groups import Grouping, crossed

MOST_GROUPS = 4000
ALL = "all rows"  # in a column that a line is not split by
_FIGURES = ["naive", "estimate", "low", "high"]
_MOST_COMPARED_IN_PAIRS = 5
_TAKEN = {
    "stance",
    "rows",
    "checked",
    "column",
    "group",
    "versus",
    "per",
    "worth",
    "model",
    *_FIGURES,
}


@dataclass(frozen=True)
class _Cell:
    values: dict[str, str]  # by column
    members: Integers  # its posts' places, in order
    rows: Integers  # its checked posts' places among all of those
    coded: int  # the rows that people labelled, which serve those
    naive: Floats
    shares: list[Share] | None  # by class, if enough rows were checked

    @property
    def sizes(self) -> list[int]:
        """Its posts, and the rows that people labelled."""
        return [len(self.members), self.coded]


def column_names(groupings: Sequence[Grouping]) -> list[str]:
    """A date's column keeps its own name, unless it is split in two ways."""
    fields = [each.split.field for each in groupings]
    names = [
        each.split.field if fields.count(each.split.field) == 1 else str(each.split)
        for each in groupings
    ]
    return [f"by_{name}" if name in _TAKEN else name for name in names]


class ShareTables:
    """Works out the tables of shares, differences and trends, with the help of some models.

    The naive figures are the first model's.
    """

    def __init__(
        self, study: CheckedFile, groupings: Sequence[Grouping], models: Sequence[ModelLabels]
    ) -> None:
        self._study, self._checked, self._classes = (
            study,
            study.checked,
            study.classes[: study.kept],
        )
        self._labels = models[0].labels if models else np.full(len(study.posts), NO_LABEL)
        if study.checked:
            self._scores = best_scores(
                study.said_by(models), study.checked, len(study.classes), study.kept
            )
        self.groupings = dict(zip(column_names(groupings), groupings, strict=True))
        self._cells: dict[tuple[str, ...], list[_Cell]] = {}

    def shares(self, by: Sequence[str]) -> pd.DataFrame:
        lines = [
            [
                *self._named(cell),
                stance,
                *cell.sizes,
                cell.naive[at],
                *_figures(cell.shares[at] if cell.shares else None),
            ]
            for cell in self._split(by)
            for at, stance in enumerate(self._classes)
        ]
        worth = [
            cell.shares[at].worth if cell.shares else np.nan
            for cell in self._split(by)
            for at in range(len(self._classes))
        ]
        return self._frame(lines, ["stance", "rows", "checked"]).assign(worth=np.round(worth))

    def differences(self, held: Sequence[str]) -> pd.DataFrame:
        """Between the values of each column that is not a date: overall, and within the others'."""
        lines = []
        for column, by in self._contrasts(held, dated=False):
            within = defaultdict(list)
            for cell in self._split([*by, column]):
                if cell.shares and cell.values[column]:
                    within[tuple(map(cell.values.get, by))].append(cell)
            for first, second in (pair for cells in within.values() for pair in _pairs(cells)):
                names = [first.values[each] if each in by else ALL for each in self.groupings]
                compared = [column, first.values[column], second.values[column]]
                for at, stance in enumerate(self._classes):
                    assert first.shares and second.shares
                    found = estimator.difference(first.shares[at], second.shares[at])
                    naive = first.naive[at] - second.naive[at]
                    lines.append([*names, *compared, stance, naive, *_figures(found)])
        return _without_unsplit(
            self._frame(lines, ["column", "group", "versus", "stance"]), list(self.groupings)
        )

    def trends(self, held: Sequence[str]) -> pd.DataFrame:
        """A straight line's change in one period, which all of a group's checked rows inform."""
        lines = []
        for column, by in self._contrasts(held, dated=True):
            period = self.groupings[column].split.period
            for cell, times, counts, stance, slope in self._slopes(column, by):
                labels, naive = self._labels[cell.members], np.nan
                counts = counts * self._is_counted(labels)
                if counts.any() and np.ptp(times[counts > 0]):
                    naive = estimator.plain_fit(1.0 * (labels == stance), counts, times)[0]
                sizes = [self._classes[stance], *cell.sizes, naive]
                lines.append([*self._named(cell), column, period, *sizes, *_figures(slope)])
        table = self._frame(lines, ["column", "per", "stance", "rows", "checked"])
        return _without_unsplit(table, list(self.groupings))

    def straight_lines(self, column: str) -> pd.DataFrame:
        """Each trend at each period, with a band from the errors of its level and its slope."""
        lines, dates = [], self.groupings[column]
        for cell, times, counts, stance, slope in self._slopes(column, self._others(column)):
            assert cell.shares is not None
            level = cell.shares[stance]
            periods, firsts = np.unique(dates.codes[cell.members], return_index=True)
            for period, away in zip(
                periods, times[firsts] - np.average(times, weights=counts), strict=True
            ):
                value = level.value + away * slope.value
                reach = np.hypot(level.high - level.low, away * (slope.high - slope.low)) / 2
                names = cell.values | {column: dates.values[period]}
                figures = np.clip([value, value - reach, value + reach], 0, 1)
                lines.append(
                    [*map(names.get, self.groupings), self._classes[stance], np.nan, *figures]
                )
        return self._frame(lines, ["stance"])

    def without_strays(self, column: str) -> tuple[pd.DataFrame, int]:
        """The shares of the periods that a figure draws, and how many dated posts it leaves out."""
        dates, drawn, left_out = self.groupings[column], set(), 0
        assert dates.times is not None
        for cell in self._split(self._others(column)):
            kept = without_strays(dates.times[cell.members])
            left_out += int((~kept & ~np.isnan(dates.times[cell.members])).sum())
            periods = np.unique(dates.codes[cell.members[kept]])
            drawn |= {(*cell.values.values(), dates.values[each]) for each in periods}
        table = self.shares(list(self.groupings))
        keys = table[[*self._others(column), column]].itertuples(index=False, name=None)
        return table[[key in drawn for key in keys]], left_out

    def _slopes(
        self, column: str, by: Sequence[str]
    ) -> Iterator[tuple[_Cell, Floats, Floats, int, Estimate]]:
        """The trend of each stance in each group's dated posts, less any strays."""
        times, checked = self.groupings[column].times, self._checked
        if times is None or checked is None:
            return
        for whole in self._split(by):
            members = whole.members[without_strays(times[whole.members])]
            rows = whole.rows[np.isin(checked.at[whole.rows], members)]
            if not len(rows):
                continue
            counts = self._study.counting.counts(members, self.groupings[column].codes[members])
            group, own = (
                Group(checked.part(members, rows), counts, self._scores[members]),
                times[members],
            )
            if slopes := estimator.trends(group, own):
                cell = self._cell(whole.values, members, rows)
                yield from ((cell, own, counts, at, each) for at, each in enumerate(slopes))

    def _others(self, column: str) -> list[str]:
        own = self.groupings[column].split.field
        return [name for name, each in self.groupings.items() if each.split.field != own]

    def _contrasts(self, held: Sequence[str], *, dated: bool) -> Iterator[tuple[str, list[str]]]:
        for column, own in self.groupings.items():
            if bool(own.split.period) != dated or (column in held and len(self.groupings) > 1):
                continue
            kept, others = [name for name in held if name != column], self._others(column)
            yield column, kept
            if others != kept:
                yield column, others

    def _split(self, by: Sequence[str]) -> list[_Cell]:
        if (key := tuple(by)) not in self._cells:
            codes, values = crossed([self.groupings[name] for name in by], len(self._labels))
            if len(values) > MOST_GROUPS:
                raise StanceError(
                    f"--by gives over {MOST_GROUPS:,} groups. Split by a coarser column."
                )
            of_checked = codes[self._checked.at] if self._checked else codes[:0]
            self._cells[key] = [
                self._cell(dict(zip(by, own, strict=True)), members, rows)
                for own, members, rows in zip(
                    values,
                    _places(codes, len(values)),
                    _places(of_checked, len(values)),
                    strict=True,
                )
            ]
        return self._cells[key]

    def _cell(self, values: dict[str, str], members: Integers, rows: Integers) -> _Cell:
        counts, labels = self._study.counting.counts(members), self._labels[members]
        is_counted, group = self._is_counted(labels), None
        totals = np.bincount(labels[is_counted], counts[is_counted], len(self._classes))
        naive = totals / totals.sum() if totals.any() else np.full(len(totals), np.nan)
        if self._checked:
            group = Group(self._checked.part(members, rows), counts, self._scores[members])
        shares = estimator.corrected_shares(group) if group and len(rows) else None
        coded = len(group.checked.firsts) if group else 0
        return _Cell(values, members, rows, coded, naive, shares)

    def _is_counted(self, labels: Integers) -> Booleans:
        return np.asarray((labels != NO_LABEL) & (labels < len(self._classes)))

    def _named(self, cell: _Cell) -> list[str]:
        return [cell.values.get(name, ALL) for name in self.groupings]

    def _frame(self, lines: Sequence[Sequence[object]], middle: Sequence[str]) -> pd.DataFrame:
        frame = pd.DataFrame(lines, columns=[*self.groupings, *middle, *_FIGURES])
        return frame.astype(dict.fromkeys(_FIGURES, float))


def _places(codes: Integers, groups: int) -> list[Integers]:
    ends = np.bincount(codes, minlength=groups).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def _pairs(cells: Sequence[_Cell]) -> list[tuple[_Cell, _Cell]]:
    """The later less the earlier, as a regression has it. Among many, each less the largest."""
    if len(cells) <= _MOST_COMPARED_IN_PAIRS:
        return [(later, earlier) for earlier, later in combinations(cells, 2)]
    largest = max(cells, key=lambda cell: len(cell.members))
    return [(cell, largest) for cell in cells if cell is not largest]


def _figures(found: Estimate | None) -> list[float]:
    return [found.value, found.low, found.high] if found else [np.nan] * 3


def _without_unsplit(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return table.drop(columns=[name for name in names if (table[name] == ALL).all()])
