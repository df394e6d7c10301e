"""The baselines' answers on a run's rows, which its result carries.

A report then judges the run against the same baselines on any machine, with or without the data.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from lm_eval_stance.core.metrics import count_outcomes
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.predictors.baselines import LEARNERS, SCHEME, Baseline
from lm_eval_stance.predictors.method import Method


@dataclass(frozen=True)
class Reference:
    """A baseline's answers on a task's rows, as a result stores them."""

    fitted_on: str
    counts: list[list[int]]  # of gold stance by answer
    packed_answers: str

    @property
    def answers(self) -> list[int]:
        """Places in STANCES, for the rows in order of their ids."""
        return list(zlib.decompress(b64decode(self.packed_answers)))


def references(
    scored: Sequence[Row], training: Sequence[Row], split: str | None
) -> dict[str, Reference]:
    """Each baseline's answers on the scored rows.

    `split` names the training rows, which otherwise are cross-validated.
    """
    rows, found = sorted(scored, key=lambda row: row.id), {}
    fitted_on = f"cross-validated on {len(training):,} rows"
    if split:
        fitted_on = f"trained on {len(training):,} rows of {split}"
    for name, baseline in _fitted(tuple(training), cross_validated=not split).items():
        said = [each.stance or "neutral" for each in baseline.predict([row.post for row in rows])]
        counts = count_outcomes(zip((row.label for row in rows), said, strict=True))
        packed = b64encode(zlib.compress(bytes(map(STANCES.index, said)))).decode()
        found[name] = Reference(fitted_on, counts.tolist(), packed)
    return found


@lru_cache(maxsize=8)  # a dataset's schemes and models share them
def _fitted(rows: tuple[Row, ...], *, cross_validated: bool) -> dict[str, Baseline]:
    method = Method(SCHEME, training_rows=rows, cross_validated=cross_validated)
    return {name: Baseline(name, method) for name in LEARNERS}
