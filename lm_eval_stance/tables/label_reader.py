"""Reads the stances that people or other tools wrote in a column."""

from collections import Counter
from collections.abc import Mapping

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.settings_files import once_each
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.tables.cells import as_text, listed, name_key

SKIP = "skip"
# Not "positive", "yes" or a number: those mean different things in different files.
_SPELLINGS: dict[Stance, str] = {
    "agree": "agree,agrees,for,pro,favor,favour,favors,favours,in favor,in favour,support,supports",
    "disagree": "disagree,disagrees,against,anti,con,oppose,opposes,opposed,"
    "deny,denies,refute,refutes",
    "neutral": "neutral,none,neither,unrelated,no stance",
}


class LabelReader:
    def __init__(self, mapping: str | Mapping[str, object] | None = None) -> None:
        """`mapping` may be text, as in "1=agree,0=neutral"."""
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
        self._unknown: Counter[str] = Counter()

    def read(self, cell: object) -> Stance | None:
        if (key := _label_key(cell)) not in self._known:
            self._unknown[as_text(cell).strip()] += 1
        return self._known.get(key)

    def knows(self, cell: object) -> bool:
        return _label_key(cell) in self._known

    def check(self, where: object, remedy: str) -> None:
        if self._unknown:
            found = listed([spelt for spelt, _ in self._unknown.most_common()], 12)
            raise StanceError(f"{where} has labels whose meaning is unknown: {found}. {remedy}")


def _label_key(cell: object) -> str:
    return name_key(cell).removesuffix(".0")  # a spreadsheet's 1.0 is 1
