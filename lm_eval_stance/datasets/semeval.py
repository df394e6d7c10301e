"""SemEval-2016 task 6A: its training file, which the paper scores, and its test set."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.datasets.dataset import (
    FAVOR_AGAINST_NONE,
    OPEN_DOWNLOAD,
    Dataset,
    csv_rows,
    pinned,
)

_DEMONSTRATIONS = ("119", "641", "1009", "1680", "2317")  # the paper's five


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    for row in csv_rows(paths[0], "cp1252", delimiter="\t", quoting=csv.QUOTE_NONE):
        yield Row(row["ID"], row["Tweet"], row["Target"], "", FAVOR_AGAINST_NONE[row["Stance"]])


SEMEVAL = Dataset(
    name="semeval",
    credit="Mohammad et al. 2016",
    paper="SemEval-2016 Task 6: Detecting Stance in Tweets",
    terms=OPEN_DOWNLOAD,
    rows=2814,
    megabytes=0.4,
    files=pinned(
        "semeval",
        [
            "https://raw.githubusercontent.com/HITSZ-HLT/TPDG/429f9bfe69b2639a6005a013592a1c2d1827cc4a/data/"
        ],
        {
            "trainingdata-all-annotations.txt": "7ab529629803ebeffb6628fbe898207c85e2fb50857e67bafef988363f8c923c",
        },
    ),
    read=_read,
    target_field="entity",
    words=FOR_AGAINST,
    demonstration_ids=_DEMONSTRATIONS,
)

SEMEVAL_TEST = Dataset(
    name="semevaltest",
    credit="Mohammad et al. 2016",
    paper="SemEval-2016 Task 6: Detecting Stance in Tweets",
    terms=OPEN_DOWNLOAD,
    rows=1249,
    megabytes=0.2,
    files=pinned(
        "semeval",
        [
            "https://raw.githubusercontent.com/HITSZ-HLT/TPDG/429f9bfe69b2639a6005a013592a1c2d1827cc4a/data/"
        ],
        {
            "testdata-taskA-all-annotations.txt": "d3ad990af6e7c12d8a585ccb2121e2fc0026930401c0d6ee6da14cabc08d0b00",
        },
    ),
    read=_read,
    target_field="entity",
    words=FOR_AGAINST,
    demonstration_ids=_DEMONSTRATIONS,
    training_set="semeval",
    is_trained_on=False,
)
