"""Turns the schemes' votes on a row into the cells that are added to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.metrics import Probabilities, calibrate, most_likely
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.labelling.labeller import Result, Vote
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.tables.cells import Cells, listed, name_key

OK, SHORTENED, UNREADABLE, TIE = "ok", "shortened", "unreadable", "tie"


def added_columns(method: Method, *, probabilities: bool) -> dict[str, type]:
    kinds: dict[str, type] = {"": str, "_word": str, "_status": str}
    if probabilities:
        kinds |= {f"_p_{stance}": float for stance in STANCES}
    if len(method.schemes) > 1:
        kinds |= {"_agreement": float} | {f"_{name}": str for name in method.schemes}
    kinds["_row"] = int
    return {method.stance_column + ending: kind for ending, kind in kinds.items()}


def check_no_clash(method: Method, columns: Sequence[Any], where: object) -> None:
    ours = set(map(name_key, added_columns(method, probabilities=True)))
    if taken := [name for name in columns if name_key(name) in ours]:
        raise StanceError(
            f"{where} already has {listed(taken)}, which will not be overwritten. Give the new "
            "columns another name with --stance-column."
        )


class Verdicts:
    def __init__(self, method: Method, results: Iterable[Result], *, probabilities: bool) -> None:
        """`results` are all the job's, and are read only to calibrate."""
        self.columns = added_columns(method, probabilities=probabilities)
        self.statuses: Counter[str] = Counter()
        self.stances: Counter[str] = Counter()
        self._with_probabilities = probabilities
        self._means = _mean_probabilities(results) if method.calibrate else None

    def cells(self, number: int, result: Result) -> Cells:
        cells: Cells = [None, None, result] if isinstance(result, str) else self._judged(result)
        self.statuses[cells[2]] += 1
        if cells[0]:
            self.stances[cells[0]] += 1
        return [*cells, *[None] * (len(self.columns) - len(cells) - 1), number]

    def _judged(self, votes: list[Vote]) -> Cells:
        if self._means:
            votes = list(map(_calibrated, votes, self._means))
        readable = [vote for vote in votes if vote.label]
        given = [vote.probabilities for vote in readable if vote.probabilities]
        mean = [sum(column) / len(given) for column in zip(*given, strict=True)]
        label = _winner([vote.label for vote in readable if vote.label], mean)
        if label is None:
            cells: Cells = [None, None, TIE] if readable else [None, votes[0].word, UNREADABLE]
        else:
            word = next(vote.word for vote in votes if vote.label == label)
            cells = [label, word, SHORTENED if any(vote.shortened for vote in votes) else OK]
        if self._with_probabilities:
            cells += [round(each, 6) for each in mean] or [None] * len(STANCES)
        if len(votes) > 1:
            agreeing = sum(vote.label == label for vote in readable)
            cells += [round(agreeing / len(votes), 6) if label else None, *(v.label for v in votes)]
        return cells


def _winner(labels: list[Stance], probabilities: list[float]) -> Stance | None:
    """The commonest label. Probabilities settle a tie, and without them it stands."""
    if len(labels) == 1:
        return labels[0]
    weights = dict(zip(STANCES, probabilities or [0.0] * len(STANCES), strict=True))
    strength = {label: (labels.count(label), weights[label]) for label in labels}
    best = [label for label in strength if strength[label] == max(strength.values())]
    return best[0] if len(best) == 1 else None


def _mean_probabilities(results: Iterable[Result]) -> list[Probabilities] | None:
    """For each scheme."""
    total, count = np.zeros(()), 0
    for result in results:
        if not isinstance(result, str):
            total, count = total + np.array([vote.probabilities for vote in result]), count + 1
    return [_by_stance(row) for row in (total / count).tolist()] if count else None


def _calibrated(vote: Vote, mean: Probabilities) -> Vote:
    if vote.label is None or vote.probabilities is None:
        return vote
    adjusted = calibrate(_by_stance(vote.probabilities), mean)
    return vote._replace(label=most_likely(adjusted), probabilities=list(adjusted.values()))


def _by_stance(values: list[float]) -> Probabilities:
    return dict(zip(STANCES, values, strict=True))
