"""Stance in Replies and Quotes: toward the post that is answered."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES, Stance
from lm_eval_stance.datasets.dataset import (
    OPEN_DOWNLOAD,
    Dataset,
    pinned,
)

_EVENTS = {
    "Santa_Fe_Shooting": "the school shooting in Santa Fe",
    "Iran_Deal": "the US withdrawal from the Iran nuclear deal",
    "Student_Marches": "the March for Our Lives student protests",
    "General_Terms": "no particular event",
}
_LABELS: dict[str, Stance] = {
    "Explicit_Support": "agree",
    "Implicit_Support": "agree",
    "Explicit_Denial": "disagree",
    "Implicit_Denial": "disagree",
    "Comment": "neutral",
    "Queries": "neutral",
}


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    with paths[0].open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            # The stance is toward the parent post, so a row without it cannot be judged.
            if parent := row.get("target_text"):
                event, label = _EVENTS[row["event"]], _LABELS[row["label"]]
                yield Row(row["response_id"], row["response_text"], event, parent, label)


SRQ = Dataset(
    name="srq",
    credit="Villa-Cox et al. 2020",
    paper="Stance in Replies and Quotes (SRQ): A New Dataset For Learning Stance in Twitter Conversations",
    terms=OPEN_DOWNLOAD,
    rows=4271,
    megabytes=3.3,
    files=pinned(
        "srq",
        [
            "https://raw.githubusercontent.com/jakeyap/Stance_Dataset_CMU/dee0b7e8c37088403cd56059a24fe154bc01e9de/data/",
            "https://raw.githubusercontent.com/jakeyap/MultiTaskLearning/bd7b14070aa5fca16696e70c496b7e5dc087623c/data/srq/",
        ],
        {
            "stance_dataset.json": "8ad5d765593a207f5795e62b199377db1fca500d97be004cf3161e226cd45ef0",
        },
    ),
    read=_read,
    target_field="event",
    words=SUPPORTS_DENIES,
    demonstration_ids=(
        "1021736747699499015",
        "1019827531237789696",
        "997527469401010176",
        "1022067784996540417",
        "1018675186520879104",
    ),
)
