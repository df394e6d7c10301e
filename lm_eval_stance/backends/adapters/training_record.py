"""An adapter's training record."""

import json
from typing import Final, Literal

from pydantic import BaseModel

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.core.settings_files import validated
from lm_eval_stance.datasets.catalog import DATASETS

RECORD_FILE = "stance_training.json"
RECORD_VERSION: Final = 4
CONFIG_KEY = "stance_training"  # of the copy in an adapter's config

# A few values from each of some tensors, by name: enough to know a model in any dtype.
WeightSample = dict[str, list[float]]


class Check(BaseModel):
    """Macro-F1 on rows that the weights being scored did not learn from."""

    folds: int | None  # of a cross-validation; None for the validation rows
    rows: int
    before_is_a_guess: bool  # of the commonest stance, as a plain encoder has no answer
    before: float
    after: float
    change_interval: tuple[float, float]  # 95%


class TrainingRecord(BaseModel):
    """How an adapter was trained, and on which posts."""

    format_version: Literal[1, 2, 3, 4]
    versions: dict[str, str]
    base_model: str
    base_revision: str | None  # None for a model that did not come from the Hub
    model_args: dict[str, object]
    recipe: dict[str, object]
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
    trained_posts: list[str]  # their hashes
    validation_posts: list[str]
    # Seen by the models that labelled the training rows, and by the adapter that it started from.
    inherited_posts: SeenPosts = NONE_SEEN

    # From version 3.
    learner: Literal["lora", "head"] = "lora"
    started_from: str | None = None  # the hash of that adapter's weights
    inherited_data: list[str] = []  # the datasets and files that it had trained on
    check: Check | None = None  # the scores before and after
    words: str | None = None  # if all the training data had the same
    target_field: str | None = None
    hypotheses_hash: str | None = None
    label_map: str = ""  # of a base model that is a classifier

    # From version 4, for an NLI model.
    one_pass: bool = False  # it learnt from posts packed with their hypotheses
    reading: str | None = None

    @property
    def trained_on(self) -> list[str]:
        return list(dict.fromkeys([*self.inherited_data, *self.data_hashes]))

    @property
    def seen(self) -> SeenPosts:
        """The validation rows count too: they chose the weights."""
        own = frozenset([*self.trained_posts, *self.validation_posts])
        return SeenPosts(hashes=own) | self.inherited_posts


def parse_record(text: str | bytes, source: object) -> TrainingRecord:
    """A stored record of any version, as today's type."""
    where = f"the training record of {source}"
    with explained(f"Cannot read {where}"):
        content = dict(json.loads(text))
    if isinstance(found := content.get("format_version"), int) and found > RECORD_VERSION:
        raise StanceError(
            f"Cannot read {where}: its format, {found}, is newer. Upgrade lm_eval_stance."
        )
    record = validated(TrainingRecord, content, where)
    if record.format_version == 1:
        # It hashed posts in another way, and does not say what a file's labeller had seen.
        complete = record.data_hashes.keys() <= DATASETS.keys()
        record.inherited_posts = SeenPosts(version_1_hashes=record.seen.hashes, complete=complete)
    return record
