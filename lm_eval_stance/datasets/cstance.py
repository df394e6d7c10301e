"""C-STANCE: Weibo posts, each toward topics and claims. This is the test set of subtask A."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import FOR_AGAINST, Stance
from lm_eval_stance.datasets.dataset import (
    OPEN_DOWNLOAD,
    Dataset,
    pinned,
    three_columns,
)

_LABELS: dict[str, Stance] = {"支持": "agree", "反对": "disagree", "中立": "neutral"}


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    return three_columns(paths[0], _LABELS)


CSTANCE = Dataset(
    name="cstance",
    credit="Zhao et al. 2023",
    paper="C-STANCE: A Large Dataset for Chinese Zero-Shot Stance Detection",
    terms=OPEN_DOWNLOAD,
    rows=7424,
    megabytes=2.8,
    files=pinned(
        "cstance",
        [
            "https://raw.githubusercontent.com/chenyez/C-STANCE/f1e99fc5b49e517ac90fbdf1bd19a5f254958809/c_stance_dataset/subtaskA/"
        ],
        {
            "raw_test_all_onecol.csv": "4e1282f39e0828f65d81c9db1327222d1966e97b141a611845c4b2e18934b129",
        },
    ),
    read=_read,
    is_trained_on=False,
    languages=("zh",),
    target_field="topic or claim",
    words=FOR_AGAINST,
    demonstration_ids=("test:7246", "test:2655", "test:5573", "test:7089", "test:1430"),
)
