"""All the paired tests of one board, corrected together for their number."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.resampling import Comparison, Resampler
from lm_eval_stance.reporting.results.runs import Run

# Every pair would grow with the square of the number of models.
BEST_COMPARED = 10

Runs = tuple[Run, ...]
Key = TypeVar("Key")


class Comparisons:
    """The family is every test that any output shows, so that all outputs give the same p."""

    def __init__(self, board: Board, resampler: Resampler) -> None:
        self.pairs = list(dict.fromkeys(_pairs(board)))
        self._board = board
        others = [line for line in board.contenders if board.ranked and line is not board.ranked[0]]
        asked = [(self._over(line), self._over(board.ranked[0])) for line in others]
        asked += [((one,), (other,)) for one, other in self.pairs]
        asked += [((run,), (base,)) for _, run, base in adapters_and_bases(board) if base]
        tests: dict[tuple[Runs, Runs], Comparison] = {}
        for first, second in dict.fromkeys(asked):
            if (second, first) not in tests and (test := resampler.compare(first, second)):
                tests[first, second] = test
        self._tests = corrected(tests)

    def __len__(self) -> int:
        return len(self._tests)

    def of(self, first: Sequence[Run], second: Sequence[Run]) -> Comparison | None:
        """The test of some runs against others, or None if either side lacks samples."""
        if reverse := self._tests.get((tuple(second), tuple(first))):
            return reverse.reversed()
        return self._tests.get((tuple(first), tuple(second)))

    def against_first(self, line: Line) -> Comparison | None:
        return self.of(self._over(line), self._over(self._board.ranked[0]))

    def _over(self, line: Line) -> Runs:
        return tuple(line.over(self._board.averaged))


def corrected(tests: Mapping[Key, Comparison]) -> dict[Key, Comparison]:
    """The tests, with each p corrected for their number."""
    adjusted = holm([test.p for test in tests.values()])
    return {key: replace(test, p=p) for (key, test), p in zip(tests.items(), adjusted, strict=True)}


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[at])
        adjusted[at] = min(highest, 1.0)
    return adjusted


def adapters_and_bases(board: Board) -> Iterator[tuple[str, Run, Run | None]]:
    """Each run that has an adapter, with its column and the same run without it, if any."""
    for column, runs in board.columns.items():
        by_entry = {(run.entry, run.variant): run for run in runs}
        for run in runs:
            if run.entry.adapter:
                yield column, run, by_entry.get((run.entry.base, run.variant))


def _pairs(board: Board) -> Iterator[tuple[Run, Run]]:
    """The pairs to test on each dataset, better first: models under a scheme, and a model's
    schemes."""
    groupings: list[Callable[[Run], Hashable]] = [lambda run: run.variant, lambda run: run.entry]
    for runs in board.columns.values():
        best_first = sorted(runs, key=lambda run: -run.scores["macro_f1"])
        for key in groupings:
            groups: dict[Hashable, list[Run]] = defaultdict(list)
            for run in best_first:
                yield from ((better, run) for better in groups[key(run)][:BEST_COMPARED])
                groups[key(run)].append(run)
        # Models of different kinds share no scheme, so each also meets the others at their best.
        best_of_each = list({run.entry: run for run in reversed(best_first)}.values())
        best_of_each.sort(key=best_first.index)
        for place, run in enumerate(best_of_each):
            yield from ((better, run) for better in best_of_each[:place][:BEST_COMPARED])
