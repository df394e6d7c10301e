"""VAST: comments on New York Times debates, on thousands of topics."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST, Stance
from lm_eval_stance.datasets.dataset import (
    OPEN_DOWNLOAD,
    Dataset,
    csv_rows,
    pinned,
    split_files,
    three_columns,
)

_LABELS: dict[str, Stance] = {"0": "disagree", "1": "agree", "2": "neutral"}
_UNRELATED_TOPIC = "4"


def _read_test(paths: Sequence[Path]) -> Iterator[Row]:
    """The zero-shot rows, which papers report: their topics are not in the training file."""
    rows = zip(three_columns(paths[2]), csv_rows(paths[2]), strict=True)
    return (row for row, cells in rows if cells["seen?"] == "0")


def _read_train(paths: Sequence[Path]) -> Iterator[Row]:
    with zipfile.ZipFile(paths[0]) as archive, archive.open("vast_train.csv") as file:
        for row in csv.DictReader(io.TextIOWrapper(file, "utf-8", newline="")):
            # In those neutral rows, `new_topic` is still the topic that the comment is about.
            topic = row["topic_str" if row["type_idx"] == _UNRELATED_TOPIC else "new_topic"]
            yield Row(
                f"train:{row['new_id']}", row["post"], topic.strip(), "", _LABELS[row["label"]]
            )


VAST = Dataset(
    name="vast",
    credit="Allaway and McKeown 2020",
    paper="Zero-Shot Stance Detection: A Dataset and Model using Generalized Topic Representations",
    terms=OPEN_DOWNLOAD,
    rows=1460,
    megabytes=5.7,
    files=pinned(
        "vast",
        [
            "https://raw.githubusercontent.com/HITSZ-HLT/JointCL/0aa1f800824734a4dbac08ac29b1782a6344cfd4/datasets/VAST/"
        ],
        {
            "vast_train.zip": "e8e3639ae80728bf6f14819a0427375a4051356e5163ce1406560b767a35e433",
        },
    )
    + pinned(
        "vast",
        [
            "https://raw.githubusercontent.com/chenyez/TTS/1231ed934fc1780cafd2405c331151d2822af578/TTS_zeroshot/data/"
        ],
        {
            "raw_val_all_onecol.csv": "d9edc3992f6519771bc641a4f7f631960698e6ac67463f0b86aba42095029255",
            "raw_test_all_onecol.csv": "a6fc2597a371469cb2bc028bcb9c5e02491061398ddf7e3cc77d1fc6b060d4c1",
        },
    ),
    read=_read_test,
    read_train=_read_train,
    read_validation=partial(split_files, "val"),
    target_field="topic",
    words=FOR_AGAINST,
    demonstration_ids=("train:4762", "train:15646", "train:19666", "train:10666", "train:17489"),
)
