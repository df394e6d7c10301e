"""Tweets on the 2016 US election, each labelled toward two candidates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.datasets.dataset import (
    FAVOR_AGAINST_NONE,
    Dataset,
    csv_rows,
    pinned,
)


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    for path in paths:
        for number, row in enumerate(csv_rows(path), 1):
            for side in (1, 2):
                row_id = f"{path.stem.removeprefix('raw_')}:{number}:{side}"
                label = FAVOR_AGAINST_NONE[row[f"Stance {side}"]]
                yield Row(row_id, row["Tweet"], row[f"Target {side}"], "", label)


ELECTION = Dataset(
    name="election",
    credit="Sobhani et al. 2017",
    paper="A Dataset for Multi-Target Stance Detection",
    terms="its owners publish tweet ids only and state no licence",
    needs_acceptance=True,
    rows=8910,
    megabytes=0.8,
    files=pinned(
        "election",
        [
            "https://raw.githubusercontent.com/chuchun8/MTSD/7185b3b2743976cda342d49394e9f14b80236229/data/"
        ],
        {
            "raw_train_trump_hillary.csv": "81b4b948b0898fb1fc8ddf9e48b3d22e11c9d3b03c367373275729e0a447269f",
            "raw_train_trump_ted.csv": "fae7eea5ab87a57e769abbf3fe8395710298386c698c5f14c97c82b436835e11",
            "raw_train_hillary_bernie.csv": "13f5c3581ec9f404a6576cc1e20b6dcaf177a8a684fdf34a89a530490b0723c6",
            "raw_val_trump_hillary.csv": "f998e3db92c3fc739bd5e33fb6bfb679cfd4647bef085ed1207ce062456e3efc",
            "raw_val_trump_ted.csv": "6ef84740dee3ab90cc736350eb89c9dc61fa526522421e3dd268bbd343054345",
            "raw_val_hillary_bernie.csv": "b66ae1d5732e337ac8effb8791721bb1f448ebbb91533a699eb6a4a2d4978a9b",
            "raw_test_trump_hillary.csv": "0642d0788e6a38e3f5a89c11b11fe3a2c341ff3185d57dc8c5407343fd8afcde",
            "raw_test_trump_ted.csv": "e901266809accfbda8aad94d4b736622353b85a7615b9f0379f064202bc0abac",
            "raw_test_hillary_bernie.csv": "b2b54d97a48f52be2f3672b2a573af514d392fa4e30288992a45be16fdc02f13",
        },
    ),
    read=_read,
    target_field="politician",
    words=FOR_AGAINST,
    demonstration_ids=(
        "train_trump_hillary:172:1",
        "train_trump_ted:667:2",
        "train_trump_ted:279:1",
        "train_trump_hillary:480:1",
        "test_trump_hillary:20:2",
    ),
)
