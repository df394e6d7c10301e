"""What a model was trained on, who says so, and which track that puts a run in.

Nobody can say what a model saw in pre-training, so this is only about training on stance.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.quick import QUICK_PARTS

Track = Literal["zero-shot", "in-domain"]


@dataclass(frozen=True)
class Training:
    """What a result says of the model's training data."""

    training_data: Literal["recorded", "declared", "not stated"] = "not stated"
    trained_on: list[str] | None = None  # datasets and files
    is_fine_tuned: bool = False  # as far as can be seen
    track: Track = "zero-shot"
    leaked_rows: int | None = None  # of the dataset's, whatever the limit


def track_of(dataset: str, trained_on: Collection[str]) -> Track:
    """A run's track: in domain if the model was trained on other rows of the scored dataset."""
    own = domain_of(dataset)
    domains = set(map(domain_of, trained_on))
    # A user's file for training and their file for testing have no name in common.
    is_users = own not in DATASETS and not domains <= DATASETS.keys()
    return "in-domain" if own in domains or is_users else "zero-shot"


def domain_of(name: str) -> str:
    """The dataset that a part, a test set or a changed copy such as "vast (train)" comes from."""
    dataset = (DATASETS | QUICK_PARTS).get(name.partition(" (")[0])
    if dataset is None:
        return name
    whole = dataset.part_of or dataset
    return whole.training_set or whole.name
