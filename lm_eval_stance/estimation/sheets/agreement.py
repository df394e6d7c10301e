"""How far a sheet's coders agree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.estimation.sheets.classes import UNSURE
from lm_eval_stance.estimation.sheets.codings import CodedRow
from lm_eval_stance.estimation.stats.agreement import alpha_of
from lm_eval_stance.estimation.stats.checked import Estimate, Integers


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
        read_as = {(coder, stance) for coder, _, stance in used if stance not in (None, UNSURE)}
        written = _counts([line.classes for line in shared])
        sure = [{c: v for c, v in line.votes.items() if v != UNSURE} for line in shared]
        return cls(
            len(shared),
            alpha_of(_counts([votes for votes in sure if len(votes) > 1])),
            written.shape[1],
            alpha_of(written) if len(read_as) < len(used) else None,
        )


def _counts(rows: Sequence[Mapping[str, str]]) -> Integers:
    """For each row, how many coders gave each class."""
    classes = sorted({each for row in rows for each in row.values()})
    counts = [[[*row.values()].count(each) for each in classes] for row in rows]
    return np.array(counts, np.int64).reshape(len(rows), len(classes))
