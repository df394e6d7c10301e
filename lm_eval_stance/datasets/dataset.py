"""What a dataset is, and what their modules share."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_stance.core.hashing import file_sha256
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.core.stances import AnswerWords, Stance

OPEN_DOWNLOAD = "an open download from its authors; no licence text found"
FAVOR_AGAINST_NONE: dict[str, Stance] = {"FAVOR": "agree", "AGAINST": "disagree", "NONE": "neutral"}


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


def pinned(
    folder: str, mirrors: Sequence[str], checksums: Mapping[str, str]
) -> tuple[SourceFile, ...]:
    """Files that go into `folder`. Each is found at a mirror's URL followed by its name."""
    return tuple(
        SourceFile(f"{folder}/{name}", sha256, tuple(url + name for url in mirrors))
        for name, sha256 in checksums.items()
    )


def csv_rows(path: Path, encoding: str = "utf-8", **dialect: Any) -> Iterator[dict[str, str]]:
    with path.open(encoding=encoding, newline="") as file:
        yield from csv.DictReader(file, **dialect)
