"""What training needs of a model, whatever its kind."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, Protocol, TypeVar

import torch

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.prediction import Prediction, Predictor
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.core.seen import SeenPosts
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.budgets import PAPER_TOKENS
from lm_eval_stance.prompts.wording import Wording
from stance_finetune.mix import Drawn

Batch = Mapping[str, torch.Tensor]
Result = TypeVar("Result")


class Student(Protocol):
    """A model as the trainer sees it: examples in, a loss out, and a predictor to score it."""

    scheme: str
    wording: Wording
    model: Any  # peft's, with the adapter that learns
    identity: ModelIdentity  # with the adapter that it started from, if any
    seen: SeenPosts  # by that adapter
    answers_untrained: bool  # unlike a plain encoder with a new head
    chat_template_hash: str | None

    def predictor(self, method: Method) -> Predictor:
        """The one that labels and scores, over the weights as they are when it is asked."""

    def examples(self, method: Method, rows: Sequence[Row]) -> Sequence[Sized]:
        """One for each row. Its length is in tokens."""

    def collate(self, examples: Sequence[Any]) -> Batch: ...

    def loss(self, model: Any, batch: Batch) -> torch.Tensor:
        """The mean over rows. `model` is ours, as the trainer has wrapped it."""


def examples_of(student: Student, drawn: Sequence[Drawn]) -> list[Sized]:
    """An example for each row, asked as its own dataset asks."""
    return _by_dataset(student, drawn, student.examples)


def predict(student: Student, drawn: Sequence[Drawn]) -> list[Prediction]:
    """A prediction for each row, asked as its own dataset asks."""

    def of_rows(method: Method, rows: Sequence[Row]) -> list[Prediction]:
        return student.predictor(method).predict([row.post for row in rows])

    return _by_dataset(student, drawn, of_rows)


def _by_dataset(
    student: Student,
    drawn: Sequence[Drawn],
    work: Callable[[Method, Sequence[Row]], Sequence[Result]],
) -> list[Result]:
    """Does some work on the rows, a dataset at a time.

    Each dataset is put in its own words, and a repeated row is worked on once.
    """
    distinct: dict[Dataset, dict[Row, None]] = defaultdict(dict)
    for dataset, row in drawn:
        distinct[dataset][row] = None
    found = {}
    for dataset, rows in distinct.items():
        words, field = dataset.offered_words, dataset.target_field
        # No more room: an untrained model that rambles would take longer than the training.
        method = Method(
            student.scheme,
            words,
            field,
            student.wording,
            answer_tokens=PAPER_TOKENS,
            in_chunks=True,
        )
        found[dataset] = dict(zip(rows, work(method, list(rows)), strict=True))
    return [found[dataset][row] for dataset, row in drawn]
