"""The paired tests that the page offers: any two lines, on the rows that they share."""

from collections.abc import Hashable, Iterator
from itertools import combinations

from lm_eval_stance.reporting.boards import Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.comparisons import corrected
from lm_eval_stance.reporting.resampling import Gap, Resampler
from lm_eval_stance.reporting.results.runs import Run
from lm_eval_stance.reporting.tables.leaderboard import ranks
from lm_eval_stance.reporting.tables.text import interval, verdict

MOST_TESTS = 30_000  # as pairs grow with the square of the lines

Sampled = dict[Hashable, tuple[str, Run]]  # a line's columns and runs, by which rows they have


def pair_data(report: Report) -> dict[str, object]:
    """Every line, and a table for each pair of them. Past the limit, those of the best lines."""
    lines = [
        (board, line)
        for board in report.boards
        for line in sorted(ranks(board), key=lambda line: line.is_reference)  # the user's first
        if not line.first.is_guest
    ]
    sampled, tables, room = [_sampled(line) for _, line in lines], {}, MOST_TESTS
    for one, other in combinations(range(len(lines)), 2):
        if room <= 0:
            break
        if rows := list(_tests(report.resampler, sampled[one], sampled[other])):
            tables[f"{one} {other}"], room = rows, room - len(rows)
    numbers: dict[Hashable, int] = {}
    described = [
        {
            "board": report.numbered(board),
            "model": line.label,
            "scheme": line.first.variant,
            "name": line.name,
            "caveats": "; ".join(dict.fromkeys(c for r in line.runs.values() for c in r.caveats)),
            "rows": [numbers.setdefault(rows, len(numbers)) for rows in own],
        }
        for (board, line), own in zip(lines, sampled, strict=True)
    ]
    return {"lines": described, "pairs": tables}


def _sampled(line: Line) -> Sampled:
    return {
        (run.dataset, run.data_hash, run.scorer, run.answers.rows.key): (column, run)
        for column, run in line.runs.items()
        if run.answers
    }


def _tests(resampler: Resampler, one: Sampled, other: Sampled) -> Iterator[list[str]]:
    """The mean is one question, and on which datasets the two differ is another."""
    gaps = {
        column: gap
        for rows, (column, run) in one.items()
        if rows in other and (gap := resampler.gap(run, other[rows][1]))
    }
    tests = corrected({column: gap.tested() for column, gap in gaps.items()}, lambda _: None)
    if len(gaps) > 1:
        tests = {f"mean of the {len(gaps)} below": Gap.mean(list(gaps.values())).tested()} | tests
    for name, test in tests.items():
        yield [name, interval(test.difference, "+.3f"), verdict(test)]
