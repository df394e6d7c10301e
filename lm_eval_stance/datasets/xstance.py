"""x-stance: Swiss candidates' comments on questions of policy. This is its validation file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST, TWO_STANCES
from lm_eval_stance.datasets.dataset import (
    FAVOR_AGAINST_NONE,
    Dataset,
    pinned,
)


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    with paths[0].open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            label = FAVOR_AGAINST_NONE[row["label"]]
            yield Row(str(row["id"]), row["comment"], row["question"], "", label, row["language"])


XSTANCE = Dataset(
    name="xstance",
    credit="Vamvas and Sennrich 2020; smartvote.ch",
    paper="X-Stance: A Multilingual Multi-Target Dataset for Stance Detection",
    terms="it is under CC BY-NC 4.0, for non-commercial use",
    rows=3926,
    megabytes=1.9,
    files=pinned(
        "xstance",
        [
            "https://raw.githubusercontent.com/NazaninShafiabadi/StanceDetection/694651045123a02ace3d8bfdaf83dc5511a212d8/data/xstance/"
        ],
        {
            "valid.jsonl": "8a09180f0dff30702d9a07fb151f971d10346075326039a520293e19bb96b6d5",
        },
    ),
    needs_acceptance=True,
    read=_read,
    is_trained_on=False,
    languages=("de", "fr"),
    target_field="question",
    words=FOR_AGAINST,
    stances=TWO_STANCES,
    demonstration_ids=("76091", "31855", "77379", "40562", "40744"),
)
