"""What a row and a dataset are."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lm_eval_stance.data.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.labels import AnswerWords, Stance


@dataclass(frozen=True, slots=True)
class Post:
    """All that a prompt may show of a row. It has no label, so none can leak."""

    text: str
    target: str
    context: str = ""


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    text: str
    target: str
    context: str
    label: Stance

    @property
    def post(self) -> Post:
        return Post(self.text, self.target, self.context)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class SourceFile:
    path: str  # within the data folder
    sha256: str
    urls: tuple[str, ...]  # tried in order
    digest: Callable[[Path], str] = file_sha256


@dataclass(frozen=True)
class Dataset:
    name: str
    credit: str
    terms: str
    rows: int  # as published, demonstrations included
    megabytes: float
    files: tuple[SourceFile, ...]
    read: Callable[[Sequence[Path]], Iterable[Row]]  # given `files`, in order
    target_field: str
    words: AnswerWords
    demonstration_ids: tuple[str, ...]
    training_set: str | None = None  # the dataset that holds its demonstrations and training rows
    needs_acceptance: bool = False
    labeller_saw: SeenPosts = NONE_SEEN  # where a model made the labels
