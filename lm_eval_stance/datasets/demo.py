"""Posts that ship with the project, to try it on."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST, STANCES
from lm_eval_stance.datasets.dataset import (
    Dataset,
    csv_rows,
)


def _read(_: Sequence[Path]) -> Iterator[Row]:
    stances = {str(stance): stance for stance in STANCES}
    for row in csv_rows(
        Path(__file__).with_name("demo.tsv"), "utf-8", delimiter="\t", quoting=csv.QUOTE_NONE
    ):
        yield Row(row["id"], row["text"], row["target"], "", stances[row["label"]])


DEMO = Dataset(
    name="demo",
    credit="this project",
    terms="MIT; model-written and model-labelled, not a benchmark",
    rows=90,
    megabytes=0.0,
    files=(),
    read=_read,
    target_field="entity",
    words=FOR_AGAINST,
    demonstration_ids=("1", "21", "41", "47", "73"),
)
