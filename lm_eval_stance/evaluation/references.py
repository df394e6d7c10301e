"""The baselines' answers on a run's rows, which its result carries.

A report then judges the run against the same baselines on any machine, with or without the data.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version

import msgspec
from platformdirs import user_cache_path

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import replacing
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.metrics import count_outcomes
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.core.records import TASK_VERSION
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

    `split` names the training rows, which otherwise are cross-validated. The answers are kept in
    the cache folder, since every model that is scored on these rows would fit the same baselines.
    """
    made_by = TASK_VERSION, version("lm_eval_stance"), version("scikit-learn")
    name = content_hash([made_by, rows_hash(scored), rows_hash(training), split])
    path = user_cache_path("lm_eval_stance") / "baselines" / f"{name}.json"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Reference])
    found = _answered(scored, training, split)
    with suppress(OSError, StanceError):  # a cache that cannot be written costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as staged:
            staged.write_bytes(msgspec.json.encode(found))
    return found


def _answered(
    scored: Sequence[Row], training: Sequence[Row], split: str | None
) -> dict[str, Reference]:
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
