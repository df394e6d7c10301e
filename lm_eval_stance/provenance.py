"""An adapter's training record, and the hashes that identify data and wording."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, Final, Literal

from pydantic import BaseModel

from lm_eval_stance.data.catalog import DATASETS
from lm_eval_stance.data.records import Row
from lm_eval_stance.data.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.data.splits import Splits
from lm_eval_stance.errors import StanceError, one_line
from lm_eval_stance.hashing import content_hash
from lm_eval_stance.prompts.wording import Wording
from lm_eval_stance.settings_files import validated

RECORD_FILE = "stance_training.json"
RECORD_VERSION: Final = 2
RESULT_VERSION = 2  # of a result's `stance_record`

# A few values from each of some tensors, by name: enough to know a model in any dtype.
WeightSample = dict[str, list[float]]


class TrainingRecord(BaseModel):
    format_version: Literal[1, 2]
    versions: dict[str, str]
    base_model: str
    base_revision: str | None  # None for a model that did not come from the Hub
    model_args: dict[str, Any]
    recipe: dict[str, Any]
    seed: int
    precision: str
    scheme: str
    apply_chat_template: bool
    chat_template_hash: str | None
    wording_hash: str
    data_hashes: dict[str, str]  # of the rows that were drawn from, by dataset
    held_out: list[str]  # datasets whose posts were kept out
    rows_seen: dict[str, dict[str, int]]  # by dataset, then stance
    validation_losses: dict[int, float]  # by step
    best_step: int
    base_weights: WeightSample
    adapter_weights: WeightSample
    trained_tensors: int = 0  # how many of the adapter's are not all zero
    trained_posts: list[str]
    validation_posts: list[str]
    inherited_posts: SeenPosts = NONE_SEEN  # seen by the models that labelled the training rows

    @property
    def seen(self) -> SeenPosts:
        """The validation rows count too: they chose the weights."""
        own = frozenset([*self.trained_posts, *self.validation_posts])
        if self.format_version == 1:
            # It does not say who labelled a user's file, or what that labeller had seen.
            complete = self.data_hashes.keys() <= DATASETS.keys()
            return SeenPosts(version_1_hashes=own, complete=complete)
        return SeenPosts(hashes=own) | self.inherited_posts


def parse_record(text: str | bytes, source: object) -> TrainingRecord:
    where = f"the training record of {source}"
    try:
        content = dict(json.loads(text))
    except (TypeError, ValueError) as error:
        raise StanceError(f"Cannot read {where}: {one_line(error)}") from error
    if isinstance(found := content.get("format_version"), int) and found > RECORD_VERSION:
        raise StanceError(
            f"Cannot read {where}: its format, {found}, is newer. Upgrade lm_eval_stance."
        )
    return validated(TrainingRecord, content, where)


def rows_hash(rows: Iterable[Row]) -> str:
    return content_hash([(r.id, r.text, r.target, r.context, r.label) for r in rows])


def data_hash(splits: Splits) -> str:
    """As results record it. A sweep and the report work it out again to recognise the data."""
    return rows_hash([*splits.fewshot, *splits.test])


def wording_hash(wording: Wording) -> str:
    """Covers what the file says, so its comments and layout do not count."""
    return content_hash(asdict(wording))


def changed_settings(stored: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """The names under which `now` differs from what was stored as JSON."""
    as_stored = json.loads(json.dumps(now))
    return [name for name in as_stored if stored.get(name) != as_stored[name]]
