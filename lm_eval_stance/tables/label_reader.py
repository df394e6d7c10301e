"""Reads the stances that people or other tools wrote in a column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import once_each
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.tables.cells import as_text, listed, name_key

SKIP = "skip"
# In an annotation tool's export with a row for each answer, the column that says who gave it.
CODER_NAMES = ("annotator", "annotator id", "workerid", "worker id", "coder", "coder id", "rater")
# doccano and Label Studio write even a single label in a list.
_LISTED = re.compile(r"""(?:\{"choices": ?)?\[\s*["']?([^"',]*)["']?\s*\]\}?""")
# Not "positive", "yes" or a number: those mean different things in different files.
SPELLINGS: dict[Stance, str] = {
    "agree": "agree,agrees,for,pro,favor,favour,favors,favours,in favor,in favour,support,supports",
    "disagree": "disagree,disagrees,against,anti,con,oppose,opposes,opposed,"
    "deny,denies,refute,refutes",
    "neutral": "neutral,none,neither,unrelated,no stance",
}


def mapped_labels(mapping: str | Mapping[str, object] | None) -> list[tuple[str, object]]:
    """A user's own spellings, each with its meaning. As text it is "1=agree,0=neutral"."""
    if isinstance(mapping, str):
        return [pair.rpartition("=")[::2] for pair in mapping.split(",") if pair.strip()]
    return list((mapping or {}).items())


class LabelReader:
    """Reads cells as stances, and keeps count of those that it cannot read."""

    def __init__(self, mapping: str | Mapping[str, object] | None = None) -> None:
        pairs = mapped_labels(mapping)
        once_each(((label_key(spelt), meant) for spelt, meant in pairs), "The label map")
        self._known: dict[str, Stance | None] = {"": None}
        for stance, spellings in SPELLINGS.items():
            self._known |= dict.fromkeys(spellings.split(","), stance)
        usual = self._known | {SKIP: None}
        for spelt, meant in pairs:
            if not name_key(spelt) or name_key(meant) not in usual:
                raise StanceError(
                    f"The label map cannot have {spelt}={meant}. Map each label to "
                    f"{', '.join(STANCES)} or {SKIP}."
                )
            self._known[label_key(spelt)] = usual[name_key(meant)]
        self._unknown: Counter[str] = Counter()

    def read(self, cell: object) -> Stance | None:
        if (key := label_key(cell)) not in self._known:
            self._unknown[as_text(cell).strip()] += 1
        return self._known.get(key)

    def knows(self, cell: object) -> bool:
        return label_key(cell) in self._known

    def abbreviates(self, cell: object) -> bool:
        return any(spelt.startswith(label_key(cell)) for spelt in self._known)

    def check(self, where: object, remedy: str) -> None:
        if self._unknown:
            found = listed([spelt for spelt, _ in self._unknown.most_common()], 12)
            raise StanceError(f"{where} has labels whose meaning is unknown: {found}. {remedy}")


def label_key(cell: object) -> str:
    """A key that is equal for the ways in which tools and people write one label."""
    key = unicodedata.normalize("NFKC", name_key(cell))
    if key.endswith(("]", "}")) and (found := _LISTED.fullmatch(key)):
        key = found[1]
    return key.removesuffix(".0").removesuffix(".") or key  # a spreadsheet's 1.0 is 1
