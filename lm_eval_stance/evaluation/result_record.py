"""How a run was made, as its result stores it under `stance_record`, in any release."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Final

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.metrics import Scorer
from lm_eval_stance.core.records import ModelIdentity, RunRecord, Usage
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import Reference
from lm_eval_stance.evaluation.scoring import HEADLINE
from lm_eval_stance.evaluation.tally import Tally
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.evaluation.training import Training, track_of

RESULT_VERSION: Final = 4
LATER = "a later release wrote it; upgrade lm_eval_stance"
_PARTS = ("identity", "run", "tally", "training")  # whose keys a file holds side by side
# What an earlier release meant by leaving these out.
_ONCE_UNSTATED: dict[str, object] = {
    "model": "",
    "stances": STANCES,
    "words": "for/against",
    "target_field": "entity",
    "probabilities": False,
    **{
        f"{kind}_rows": 0
        for kind in ("more_room", "follow_up", "unfinished_thinking", "unreadable")
    },
    "gaps": {},
    "counts": {},
}


class ResultRecord(BaseModel):
    """One model's run on one task: which model, how it was asked, and what became of the rows."""

    format_version: int = RESULT_VERSION
    dataset: str
    stances: list[Stance]
    data_hash: str  # of all rows and demonstrations, whatever the limit
    samples_hash: str | None = None  # of the rows' places, under --samples
    lm_eval_stance_version: str | None = None
    num_fewshot: int | None = None
    overrides: list[str] = []  # of the checks on adapters
    usage: Usage | None = None
    timing: Timing | None = None
    probes: dict[str, ProbeResult] = {}
    references: dict[str, Reference] = {}  # the baselines' answers
    identity: ModelIdentity
    run: RunRecord
    tally: Tally
    training: Training
    # Only an earlier release's record has other values for these.
    headline: str = Field(default=HEADLINE, exclude=True)  # the name of its main filter
    silence_is_neutral: bool = Field(default=False, exclude=True)

    @property
    def scorer(self) -> Scorer:
        """The rule that the run was scored by."""
        return Scorer(Scorer.of(self.stances).stances, self.silence_is_neutral)

    def stored(self) -> dict[str, JsonValue]:
        """The record as a results file holds it."""
        stored = self.model_dump(mode="json")
        for adapter in stored["identity"]["adapters"]:
            is_recorded = adapter["training_data"] == "known"
            adapter["training_data"] = "recorded" if is_recorded else self.training.training_data
            adapter["leaked_rows"] = self.training.leaked_rows
        for part in _PARTS:
            stored |= stored.pop(part)
        return stored


class _StoredAdapter(BaseModel, extra="allow"):
    training_data: str
    trained_on: list[str] | None = None
    leaked_rows: int | None = None


def upgraded(stored: Mapping[str, object], *, names_adapter: bool = False) -> ResultRecord:
    """A stored record of any version, as today's type. Raises ValueError if it is not one.

    `names_adapter` says that the run's arguments name an adapter.
    """
    if (version := int(str(stored["format_version"]))) > RESULT_VERSION:
        raise StanceError(LATER)
    flat = _ONCE_UNSTATED | dict(stored)
    adapters = TypeAdapter(list[_StoredAdapter]).validate_python(flat.get("adapters", []))
    if version < 4:
        names = [name for each in adapters for name in each.trained_on or ()]
        states = {flat.get("training_data", "known"), *(each.training_data for each in adapters)}
        training = Training(
            "recorded" if adapters and states == {"known"} else "not stated",
            names or None,
            bool(adapters) or names_adapter or "unknown" in states,
            track_of(str(flat["dataset"]), names),
            int(str(flat.get("leaked_rows") or sum(each.leaked_rows or 0 for each in adapters))),
        )
        flat |= asdict(training) | {"headline": "stance", "silence_is_neutral": version == 1}
    for each in adapters:
        each.training_data = "known" if each.training_data in ("known", "recorded") else "unknown"
    # The file's `training_data` is that of the whole run, which takes the place of the model's.
    identity = flat | {"adapters": [each.model_dump() for each in adapters]}
    del identity["training_data"]
    return ResultRecord.model_validate(flat | dict.fromkeys(_PARTS, flat) | {"identity": identity})
