"""Which rows go on a sheet, and the code on each row that says how it was drawn."""

import hashlib
import heapq
import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE

# Format version, seed, rows drawn and the posts' hash. On every row, so it survives any sorting.
_CODE = re.compile(r"v(\d+)-seed(\d+)-rows(\d+)-([0-9a-f]{10})(.*)", re.IGNORECASE)
# Version 2, for strata: the row's place, its stratum and that one's size, a check, and the columns.
# Version 3 has, among the columns and marked by "!", whatever else parted the posts.
_STRATUM = re.compile(r"-n(\d+)-g(\d+)-of(\d+)-([0-9a-f]{4})-(.+)", re.IGNORECASE)
_LATEST_VERSION = 3
FEWEST_IN_A_STRATUM = 2  # which give a variance


@dataclass(frozen=True)
class Draw:
    """How a sheet's rows were chosen."""

    seed: int
    count: int
    posts_hash: str
    strata: tuple[str, ...] = ()
    waves: tuple[int, ...] = ()  # the first number of each batch of posts that came later
    distinct: bool = False  # a post was drawn with all its copies
    weight: str | None = None  # as in `shares`. Posts that count for more were likelier to be drawn
    unit: str | None = None

    @property
    def marks(self) -> list[str]:
        """All but the columns of its strata, as a code spells them."""
        named = {"weight": self.weight, "unit": self.unit}
        marks = [f"!from={first}" for first in self.waves] + ["!distinct"] * self.distinct
        return marks + [f"!{key}={quote(name, safe='')}" for key, name in named.items() if name]

    @property
    def is_simple(self) -> bool:
        """Whether every row had the same chance, by one draw from the whole file."""
        return not self.strata and not self.marks

    def with_names(self, names: Sequence[str]) -> Self:
        """The draw, with the columns and marks that a code ends in."""
        marks = [name[1:].lower().partition("=")[0] for name in names if name.startswith("!")]
        values = [unquote(name.partition("=")[2]) for name in names if name.startswith("!")]
        pairs = list(zip(marks, values, strict=True))
        return replace(
            self,
            strata=tuple(unquote(name) for name in names if not name.startswith("!")),
            waves=tuple(
                int(value) for mark, value in pairs if mark == "from" and value.isdecimal()
            ),
            distinct="distinct" in marks,
            weight=dict(pairs).get("weight"),
            unit=dict(pairs).get("unit"),
        )


@dataclass(frozen=True)
class Code:
    """What a sheet's row says of how it was drawn.

    With strata it carries the row's chance, so the sheet outlives the columns that gave it.
    """

    draw: Draw
    place: int = 0
    stratum: int = 0
    size: int = 0

    def text(self, number: int) -> str:
        draw = self.draw
        shared = f"seed{draw.seed}-rows{draw.count}-{draw.posts_hash}"
        if draw.is_simple:
            return f"v1-{shared}"
        own = f"v{3 if draw.marks else 2}-{shared}-n{self.place}-g{self.stratum}-of{self.size}"
        check = zlib.crc32(f"{number} {own}{''.join(draw.marks).lower()}".encode()) % 0x10000
        names = [*(quote(name, safe=":") for name in draw.strata), *draw.marks]
        return f"{own}-{check:04x}-{'+'.join(names)}"

    @classmethod
    def read(cls, text: str, number: int, where: str) -> Self:
        if match := _CODE.fullmatch(text):
            version, seed, count = map(int, match.groups()[:3])
            if version > _LATEST_VERSION:
                raise StanceError(f"A later release wrote {where}. Upgrade lm_eval_stance.")
            own = _STRATUM.fullmatch(match[5])
            draw = Draw(seed, count, match[4].lower()).with_names(own[5].split("+") if own else ())
            code = cls(draw, *map(int, own.groups()[:3])) if own else cls(draw)
            if code.text(number).lower() == text.lower():
                return code
        raise changed_codes(where)


def changed_codes(where: str) -> StanceError:
    """The refusal of a sheet whose codes cannot be trusted."""
    return StanceError(f"{where} is not one sheet from stance sample: its draw column has changed.")


def shuffled(numbers: Integers, seed: int) -> Integers:
    """The posts' places in a random order, by hash, which is the same in every Python."""
    digests = (hashlib.sha256(f"{seed} {n}".encode()).digest()[:8] for n in numbers.tolist())
    return np.argsort(np.frombuffer(b"".join(digests), ">u8"))


def stratified(
    order: Integers,
    groups: Integers,
    shares: Floats,
    count: int,
    begun: Sequence[int] = (),
    *,
    strata: Integers | None = None,
    sizes: Floats | None = None,
    closed: Collection[int] = (),
) -> Integers:
    """Draws posts from every group: `begun`, then more in that order, to make `count` in all.

    The groups take turns up to `FEWEST_FOR_A_SHARE` each, and then by their `shares`. A group may
    be parted into `strata`, which take its turns by their posts' `sizes`. A `closed` group gets no
    more than a variance needs. No turn depends on `count`, so a sheet that is left unfinished is a
    smaller draw of the same kind.
    """
    strata = groups if strata is None else strata
    by_stratum = order[np.argsort(strata[order], kind="stable")]
    members = np.split(by_stratum, np.bincount(strata).cumsum()[:-1])
    pulls, drawn = np.bincount(strata, sizes), list(begun)
    taken = np.bincount(strata[drawn], minlength=len(members)).tolist()
    if {at for own, n in zip(members, taken, strict=True) for at in own[:n]} != set(begun):
        raise StanceError(
            "That sheet cannot be extended: it was drawn with other strata, or their columns have "
            "changed since. Draw a new one."
        )
    of_group: list[list[int]] = [[] for _ in shares]
    for stratum, own in enumerate(members):
        of_group[groups[own[0]]].append(stratum)
    waiting: list[tuple[bool, int, float, int, int]] = []

    def line_up(group: int) -> None:
        turns = [
            (min(taken[each], FEWEST_IN_A_STRATUM), (taken[each] + 0.5) / pulls[each], each)
            for each in of_group[group]
            if taken[each] < len(members[each])
        ]
        if turns and not ((has_two := min(turns)[0] == FEWEST_IN_A_STRATUM) and group in closed):
            n = sum(taken[each] for each in of_group[group])
            turn = has_two, min(n, FEWEST_FOR_A_SHARE), (n + 0.5) / shares[group]
            heapq.heappush(waiting, (*turn, group, min(turns)[2]))

    for group in range(len(shares)):
        line_up(group)
    while waiting and len(drawn) < count:
        *_, group, stratum = heapq.heappop(waiting)
        drawn.append(members[stratum][taken[stratum]])
        taken[stratum] += 1
        line_up(group)
    return np.array(drawn)
