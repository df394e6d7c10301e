"""Krippendorff's alpha for nominal labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.estimation.posts import Integers
from lm_eval_stance.estimation.sheets.codings import CodedRow
from lm_eval_stance.estimation.stats.estimator import Estimate

_RESAMPLES = 4000


@dataclass(frozen=True)
class Agreement:
    """How far coders agree, on the distinct posts that two or more labelled."""

    posts: int
    stances: Estimate | None
    classes: int  # that the coders used
    written: Estimate | None  # in those classes, if some of them were merged or skipped

    @classmethod
    def of(cls, lines: Iterable[CodedRow]) -> Self:
        firsts: dict[tuple[str, ...], CodedRow] = {}
        for line in (each for each in lines if len(each.classes) > 1):
            shown = (line.shown.get(part, "") for part in ("text", "target", "context"))
            firsts.setdefault(tuple(map(post_key, shown)), line)
        shared = list(firsts.values())
        # Coders may spell a stance differently. It was merged only if one of them has two names.
        used = {(c, name, line.votes.get(c)) for line in shared for c, name in line.classes.items()}
        read_as = {(coder, stance) for coder, _, stance in used if stance}
        written = _counts([line.classes for line in shared])
        return cls(
            len(shared),
            alpha_of(_counts([line.votes for line in shared if len(line.votes) > 1])),
            written.shape[1],
            alpha_of(written) if len(read_as) < len(used) else None,
        )


def _counts(rows: Sequence[Mapping[str, str]]) -> Integers:
    """For each row, how many coders gave each class."""
    classes = sorted({each for row in rows for each in row.values()})
    counts = [[[*row.values()].count(each) for each in classes] for row in rows]
    return np.array(counts, np.int64).reshape(len(rows), len(classes))


def alpha_of(counts: Integers) -> Estimate | None:
    """The interval resamples posts. None if all labels are one, as agreement then means nothing."""
    if np.count_nonzero(counts.sum(0)) < 2:
        return None
    kinds, repeats = np.unique(counts, axis=0, return_counts=True)
    votes = kinds.sum(1)
    unlike = (votes**2 - (kinds**2).sum(1)) / (votes - 1)

    def alpha(rows: Any) -> Any:
        totals, everything = rows @ kinds, rows @ votes
        by_chance = (everything**2 - (totals**2).sum(-1)) / (everything - 1)
        with np.errstate(invalid="ignore"):
            return 1 - rows @ unlike / by_chance

    drawn = np.random.default_rng(0).multinomial(len(counts), repeats / len(counts), _RESAMPLES)
    low, high = np.nanquantile(alpha(drawn), [0.025, 0.975])
    return Estimate(float(alpha(repeats)), float(low), float(high))
