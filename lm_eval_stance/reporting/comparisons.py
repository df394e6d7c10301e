"""Paired tests, with each p corrected for the other tests that answer the same question."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.resampling import Comparison, Resampler

Key = TypeVar("Key")


def against_first(board: Board, resampler: Resampler) -> dict[Line, Comparison]:
    """Each line's test against the one ranked first.

    They answer three questions: is it ahead of the other models, the baselines, and the starters?
    """
    tests = {
        line: resampler.compare(line.over(board.averaged), first.over(board.averaged))
        for first in board.ranked[:1]
        for line in board.contenders
        if line is not first
    }
    return corrected(tests, lambda line: (line.is_yardstick, line.is_starter))


def corrected(
    tests: Mapping[Key, Comparison | None], question: Callable[[Key], Hashable]
) -> dict[Key, Comparison]:
    """The tests that could be made, with each p corrected for those that share its question."""
    families: dict[Hashable, dict[Key, Comparison]] = defaultdict(dict)
    for key, test in tests.items():
        if test:
            families[question(key)][key] = test
    return {
        key: replace(family[key], p=p)
        for family in families.values()
        for key, p in zip(family, holm([test.p for test in family.values()]), strict=True)
    }


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[at])
        adjusted[at] = min(highest, 1.0)
    return adjusted
