"""Perspectrum: one-line arguments for or against claims from debate sites."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES, TWO_STANCES, Stance
from lm_eval_stance.datasets.dataset import (
    Dataset,
    pinned,
)

_LABELS: dict[str, Stance] = {"SUPPORT": "agree", "UNDERMINE": "disagree"}


def _read(split: str, paths: Sequence[Path]) -> Iterator[Row]:
    claims, pool, splits = (json.loads(path.read_bytes()) for path in paths)
    texts = {each["pId"]: each["text"] for each in pool}
    for claim in (each for each in claims if splits[str(each["cId"])] == split):
        worded = [(pid, each) for each in claim["perspectives"] for pid in each["pids"]]
        for number, (pid, perspective) in enumerate(worded, 1):
            label = _LABELS[perspective["stance_label_3"]]
            yield Row(f"{claim['cId']}:{number}", texts[pid], claim["text"].strip(), "", label)


PERSPECTRUM = Dataset(
    name="perspectrum",
    credit="Chen et al. 2019",
    paper="Seeing Things from a Different Angle: Discovering Diverse Perspectives about Claims",
    terms="under CC BY-SA 4.0",
    rows=2773,
    megabytes=2.2,
    files=pinned(
        "perspectrum",
        [
            "https://raw.githubusercontent.com/CogComp/perspectrum/b42c27b85f20f2a35c0a0895698fa242ccf160ab/data/dataset/"
        ],
        {
            "perspectrum_with_answers_v1.0.json": "39d0391d26ebe21efb1cc3162abcc3c4212d2eadfb07514129c3015d6f6ae1f1",
            "perspective_pool_v1.0.json": "d4d4e78c4777ea971d26546a8819aa9e02c5a68ffff45e10b40ca0cb91b43ae4",
            "dataset_split_v1.0.json": "5ba5296f6e5956c44a2fd014b15a3f7c10b9a253451162932acaf217f20cd7da",
        },
    ),
    read=partial(_read, "test"),
    read_train=partial(_read, "train"),
    read_validation=partial(_read, "dev"),
    target_field="claim",
    words=SUPPORTS_DENIES,
    stances=TWO_STANCES,
    demonstration_ids=("82:12", "85:8", "235:12", "589:17", "195:10"),
)
