"""What a dataset is, and what their modules share."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lm_eval_stance.core.hashing import file_sha256
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.core.stances import STANCES, AnswerWords, Stance

OPEN_DOWNLOAD = "an open download from its authors; no licence text found"
FAVOR_AGAINST_NONE: dict[str, Stance] = {"FAVOR": "agree", "AGAINST": "disagree", "NONE": "neutral"}


@dataclass(frozen=True)
class SourceFile:
    """A file that a dataset is read from, with its checksum and where to fetch it."""

    path: str  # within the data folder
    sha256: str
    urls: tuple[str, ...]  # tried in order
    digest: Callable[[Path], str] = file_sha256


Reader = Callable[[Sequence[Path]], Iterable[Row]]  # given a dataset's files, in order


@dataclass(frozen=True)
class Dataset:
    """All that we know of a dataset: its source and terms, how it is read, and how it is asked."""

    name: str
    credit: str
    terms: str  # its licence, where it has one
    rows: int  # as published, demonstrations included, and without any other split
    megabytes: float
    files: tuple[SourceFile, ...]
    read: Reader  # the rows that are scored
    target_field: str
    words: AnswerWords
    demonstration_ids: tuple[str, ...]  # in the training rows, if it has any
    paper: str = ""  # the title to cite
    languages: tuple[str, ...] = ("en",)
    stances: tuple[Stance, ...] = STANCES
    read_train: Reader | None = None
    read_validation: Reader | None = None
    training_set: str | None = None  # another dataset, whose rows are this one's training rows
    is_scored: bool = True
    is_trained_on: bool = True
    needs_acceptance: bool = False
    part_of: "Dataset | None" = None
    labeller_saw: SeenPosts = NONE_SEEN  # where a model made the labels

    @classmethod
    def of_rows(cls, name: str, rows: Sequence[Row], words: AnswerWords, target_field: str) -> Self:
        """A user's own."""
        return cls(
            name,
            "your own file",
            "your own",
            len(rows),
            0.0,
            (),
            lambda _: rows,
            target_field,
            words,
            (),
        )

    @property
    def offered_words(self) -> AnswerWords:
        return replace(self.words, offers_neutral="neutral" in self.stances)

    @property
    def has_training_split(self) -> bool:
        return bool(self.read_train or self.training_set)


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


def three_columns(path: Path, labels: Mapping[str, Stance] = FAVOR_AGAINST_NONE) -> Iterator[Row]:
    """A CSV file that opens with the text, target and label, under any names."""
    name = path.stem.removeprefix("raw_").removesuffix("_all_onecol")
    for number, row in enumerate(csv_rows(path), 1):
        text, target, label, *_ = row.values()
        yield Row(f"{name}:{number}", text, target.strip(), "", labels[label])


def split_files(split: str, paths: Sequence[Path]) -> Iterator[Row]:
    """The rows of one split, from files of three columns."""
    for path in paths:
        if path.name.startswith(f"raw_{split}_"):
            yield from three_columns(path)
