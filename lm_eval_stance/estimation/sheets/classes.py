"""Reads the classes that coders use: the stances, and others of their own, such as irrelevant."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.stances import STANCES, TWO_STANCES
from lm_eval_stance.tables.cells import MISSING_MARKS, as_text, listed, name_key
from lm_eval_stance.tables.label_reader import (
    SKIP,
    SPELLINGS,
    LabelReader,
    label_key,
    mapped_labels,
)

UNSURE = "unsure"
MOST_OWN_CLASSES = 10
_UNSURE = {UNSURE, "not sure", "uncertain", "maybe", "don't know", "dont know", "dk", "idk", "?"}
USUAL_CLASSES = {"irrelevant", "not relevant", "off topic", "spam"}
_STANCE_WORDS = [word for spellings in SPELLINGS.values() for word in spellings.split(",")]
_SIDE_WORDS = {word for side in TWO_STANCES for word in SPELLINGS[side].split(",")} | {"neutral"}
# These stand for a stance, but which one depends on the study.
_AMBIGUOUS = {"yes", "no", "true", "false", "positive", "negative", "pos", "neg"}
_NAME = re.compile(r"[^\W\d_][\w' /]{1,29}")


def class_name(cell: object) -> str:
    """The class that a cell spells, whether a stance or one of the coders' own."""
    key = " ".join(label_key(cell).replace("\u2019", "'").split())
    key = re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", key)
    return UNSURE if key in _UNSURE else LabelReader().read(key) or key


class ClassReader:
    """Reads cells as classes. `check` then refuses any that may be a stance in disguise.

    `named` are classes that the user has spoken of, which are therefore meant.
    """

    def __init__(self, label_map: str = "", named: Collection[str] = ()) -> None:
        pairs = mapped_labels(label_map)
        own = {spelt: class_name(meant) for spelt, meant in pairs if _is_own(meant)}
        self._stances = LabelReader(",".join(f"{s}={SKIP if s in own else m}" for s, m in pairs))
        self._mapped = {label_key(spelt) for spelt, _ in pairs}
        self._own = {label_key(spelt): meant for spelt, meant in own.items()}
        if "unrelated" in map(name_key, named):  # which is otherwise neutral
            self._own.setdefault("unrelated", "unrelated")
        self._meant = {
            *USUAL_CLASSES,
            UNSURE,
            *self._own.values(),
            *filter(_is_own, map(class_name, named)),
        }
        self._met: Counter[str] = Counter()
        self._spelt: dict[str, str] = {}
        self._class = cache(self._read)

    def read(self, cell: object, times: int = 1) -> str | None:
        """A cell's class, or None if it is blank or to be skipped."""
        if found := self._class(as_text(cell)):
            self._met[found] += times
        return found

    def knows(self, cell: object) -> bool:
        return self._stances.knows(cell) or self._class(as_text(cell)) in self._meant

    def as_written(self, cell: object) -> str:
        """A cell's class before the label map merged it with another or skipped it."""
        key = label_key(cell)
        return key if key in self._mapped | {"unrelated"} else self._class(as_text(cell)) or ""

    def check(self, where: object, *, any_names: bool = False) -> None:
        """`any_names` lets through classes such as 1 and 0, in a table that has no stance."""
        own = [name for name, _ in self._met.most_common() if name not in STANCES]
        doubted = [name for name in own if name not in self._meant]
        if len(own) <= MOST_OWN_CLASSES and any_names and self._met.keys().isdisjoint(STANCES):
            doubted = [name for name in doubted if _is_misspelt(name, own[: own.index(name)])]
        elif len(own) <= MOST_OWN_CLASSES and self._met.keys() >= set(TWO_STANCES):
            # A class that stands beside both sides is not another word for one of them.
            doubted = [
                name
                for name in doubted
                if not _is_own(name)
                or _is_misspelt(name, [*USUAL_CLASSES, UNSURE, *own[: own.index(name)]])
            ]
        if doubted:
            raise StanceError(
                f"{where} has labels whose meaning is unknown: "
                f"{listed([self._spelt[name] for name in doubted], 12)}. Use {', '.join(STANCES)} "
                "or irrelevant, or say what each means with --label-map."
            )

    def _read(self, text: str) -> str | None:
        key = label_key(text)
        if key in self._own:
            return self._own[key]
        if self._stances.knows(text):
            return self._stances.read(text)
        if key in MISSING_MARKS:
            return None
        self._spelt.setdefault(class_name(text), text.strip())
        return class_name(text)


def _is_own(label: object) -> bool:
    """Whether a label names a class, and cannot be taken for a stance."""
    name = class_name(label)
    if not _NAME.fullmatch(name) or name in {SKIP, *_AMBIGUOUS}:
        return False
    words = re.split("[ /]", name)
    is_stance = LabelReader().abbreviates(name) or not _SIDE_WORDS.isdisjoint(words)
    return not is_stance and not _is_misspelt(name, _STANCE_WORDS)


def _is_misspelt(name: str, others: Collection[str]) -> bool:
    near = get_close_matches(name, list(others), len(others) or 1, 0.75)
    return any(abs(len(name) - len(each)) < 2 or each in _STANCE_WORDS for each in near)
