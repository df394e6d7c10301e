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
_SPELLINGS: dict[Stance, str] = {
    "agree": "agree,agrees,for,pro,favor,favour,favors,favours,in favor,in favour,support,supports",
    "disagree": "disagree,disagrees,against,anti,con,oppose,opposes,opposed,"
    "deny,denies,refute,refutes",
    "neutral": "neutral,none,neither,unrelated,no stance",
}


class LabelReader:
    def __init__(self, mapping: str | Mapping[str, object] | None = None) -> None:
        """Takes a user's own spellings. `mapping` may be text, as in "1=agree,0=neutral"."""
        pairs: list[tuple[str, object]]
        if isinstance(mapping, str):
            pairs = [pair.rpartition("=")[::2] for pair in mapping.split(",") if pair.strip()]
        else:
            pairs = list((mapping or {}).items())
        once_each(((_label_key(spelt), meant) for spelt, meant in pairs), "The label map")
        self._known: dict[str, Stance | None] = {"": None}
        for stance, spellings in _SPELLINGS.items():
            self._known |= dict.fromkeys(spellings.split(","), stance)
        usual = self._known | {SKIP: None}
        for spelt, meant in pairs:
            if not name_key(spelt) or name_key(meant) not in usual:
                raise StanceError(
                    f"The label map cannot have {spelt}={meant}. Map each label to "
                    f"{', '.join(STANCES)} or {SKIP}."
                )
            self._known[_label_key(spelt)] = usual[name_key(meant)]
        self._classes = {_label_key(spelt) for spelt, _ in pairs} | {"unrelated"}
        self._unknown: Counter[str] = Counter()

    def read(self, cell: object) -> Stance | None:
        if (key := _label_key(cell)) not in self._known:
            self._unknown[as_text(cell).strip()] += 1
        return self._known.get(key)

    def knows(self, cell: object) -> bool:
        return _label_key(cell) in self._known

    def class_of(self, cell: object) -> str:
        """The label as a class of the coder's own, or else the stance that it spells."""
        key = _label_key(cell)
        return key if key in self._classes else self._known.get(key) or ""

    def abbreviates(self, cell: object) -> bool:
        return any(spelt.startswith(_label_key(cell)) for spelt in self._known)

    def check(self, where: object, remedy: str) -> None:
        if self._unknown:
            found = listed([spelt for spelt, _ in self._unknown.most_common()], 12)
            raise StanceError(f"{where} has labels whose meaning is unknown: {found}. {remedy}")


def _label_key(cell: object) -> str:
    key = unicodedata.normalize("NFKC", name_key(cell))
    if key.endswith(("]", "}")) and (found := _LISTED.fullmatch(key)):
        key = found[1]
    return key.removesuffix(".0").removesuffix(".") or key  # a spreadsheet's 1.0 is 1
