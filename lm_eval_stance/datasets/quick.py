"""The quick suite: a fixed part of six open datasets, one from each domain.

`benchmarks/quick_sizes.py` gives the sizes. A change to the rows must raise the task version.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.datasets.gwsd import GWSD
from lm_eval_stance.datasets.mtcsd import MTCSD
from lm_eval_stance.datasets.perspectrum import PERSPECTRUM
from lm_eval_stance.datasets.pheme import PHEME
from lm_eval_stance.datasets.semeval import SEMEVAL_TEST
from lm_eval_stance.datasets.vast import VAST

QUICK, QUICK_SCHEME = "quick", "context_analyze"
_SIZES = {SEMEVAL_TEST: 240, PHEME: 220, VAST: 160, MTCSD: 150, GWSD: 200, PERSPECTRUM: 230}
QUICK_PARTS = {
    f"{QUICK}_{whole.name}": replace(whole, name=f"{QUICK}_{whole.name}", rows=rows, part_of=whole)
    for whole, rows in _SIZES.items()
}
# Rows of pheme on which the default NLI hypotheses were chosen.
_TUNED_ON = {"500301396764532736", "521468392620834817", "552792955052761088"}
_TUNED_ON |= {"552816523593916416", "552819966006001664", "553591266316152832"}


def choose_part(shuffled: Sequence[Row], size: int) -> tuple[Row, ...]:
    """The rows of a dataset that go into the quick suite.

    Each stance keeps its share, and no post comes twice, as a repeat would add little. From the
    end, since a trial under `--limit` takes its rows from the start.
    """
    counts = Counter(row.label for row in shuffled)
    room = {stance: round(size * count / len(shuffled)) for stance, count in counts.items()}
    commonest = max(room, key=room.__getitem__)
    room[commonest] += size - sum(room.values())
    chosen: dict[str, Row] = {}
    for row in reversed(shuffled):
        if (
            room[row.label]
            and row.id not in _TUNED_ON
            and (key := post_key(row.text)) not in chosen
        ):
            chosen[key] = row
            room[row.label] -= 1
    return tuple(chosen.values())
