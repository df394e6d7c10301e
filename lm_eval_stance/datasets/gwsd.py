"""GWSD: sentences from news articles on global warming."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES, SUPPORTS_DENIES
from lm_eval_stance.datasets.dataset import (
    OPEN_DOWNLOAD,
    Dataset,
    csv_rows,
    pinned,
)

_CLAIM = "climate change is a serious concern"


def _read(paths: Sequence[Path], *, held_out: bool) -> Iterator[Row]:
    for row in csv_rows(paths[0], delimiter="\t"):
        is_screening = row["sent_id"].startswith("s")  # five sentences that tested the annotators
        if not is_screening and row["in_held_out_test"] == str(held_out):
            shares = {stance: float(row[stance]) for stance in STANCES}
            yield Row(
                row["guid"], row["sentence"], _CLAIM, "", max(STANCES, key=shares.__getitem__)
            )


GWSD = Dataset(
    name="gwsd",
    credit="Luo et al. 2020",
    paper="Detecting Stance in Media on Global Warming",
    terms=OPEN_DOWNLOAD,
    rows=200,
    megabytes=0.6,
    files=pinned(
        "gwsd",
        [
            "https://raw.githubusercontent.com/yiweiluo/GWStance/7c448113a598830d3577615f48fdeab2383147ca/"
        ],
        {
            "GWSD.tsv": "ebac0a1abf7e38a7708c7f8d0e699e0c7117a716a30d8befb0ca5d0e1e259c12",
        },
    ),
    read=partial(_read, held_out=True),
    read_train=partial(_read, held_out=False),
    target_field="claim",
    words=SUPPORTS_DENIES,
    demonstration_ids=("2_7_t15", "3_5_t39", "4_1_t24", "1_2_t25", "5_3_t47"),
)
