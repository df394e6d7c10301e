"""Which rows go on a sheet, and the code on each row that says how it was drawn."""

import hashlib
import heapq
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Floats, Integers
from lm_eval_stance.estimation.stats.effective_rows import FEWEST_FOR_A_SHARE

# Format version, seed, rows drawn and the posts' hash. On every row, so it survives any sorting.
_CODE = re.compile(r"v(\d+)-seed(\d+)-rows(\d+)-([0-9a-f]{10})(.*)", re.IGNORECASE)
# Version 2, for strata: the row's place, its stratum and that one's size, a check, and the columns.
_STRATUM = re.compile(r"-n(\d+)-g(\d+)-of(\d+)-([0-9a-f]{4})-(.+)", re.IGNORECASE)
_LATEST_VERSION = 2


@dataclass(frozen=True)
class Draw:
    seed: int
    count: int
    posts_hash: str
    strata: tuple[str, ...] = ()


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
        if not draw.strata:
            return f"v1-{shared}"
        own = f"v2-{shared}-n{self.place}-g{self.stratum}-of{self.size}"
        check = zlib.crc32(f"{number} {own}".encode()) % 0x10000
        return f"{own}-{check:04x}-{'+'.join(quote(name, safe=':') for name in draw.strata)}"

    @classmethod
    def read(cls, text: str, number: int, where: str) -> Self:
        if match := _CODE.fullmatch(text):
            version, seed, count = map(int, match.groups()[:3])
            if version > _LATEST_VERSION:
                raise StanceError(f"A later release wrote {where}. Upgrade lm_eval_stance.")
            own = _STRATUM.fullmatch(match[5])
            strata = tuple(map(unquote, own[5].split("+"))) if own else ()
            draw = Draw(seed, count, match[4].lower(), strata)
            code = cls(draw, *map(int, own.groups()[:3])) if own else cls(draw)
            if code.text(number).lower() == text.lower():
                return code
        raise changed_codes(where)


def changed_codes(where: str) -> StanceError:
    return StanceError(f"{where} is not one sheet from stance sample: its draw column has changed.")


def shuffled(numbers: Integers, seed: int) -> Integers:
    """The posts' places in a random order, by hash, which is the same in every Python."""
    digests = (hashlib.sha256(f"{seed} {n}".encode()).digest()[:8] for n in numbers.tolist())
    return np.argsort(np.frombuffer(b"".join(digests), ">u8"))


def stratified(
    order: Integers, strata: Integers, shares: Floats, count: int, begun: Sequence[int] = ()
) -> Integers:
    """Draws posts from every stratum.

    `begun`, then more of each stratum's posts in that order, to make `count` in all. The strata
    take turns up to `FEWEST_FOR_A_SHARE` each, and then by their `shares`. No turn depends on
    `count`, so a sheet that is left unfinished is a smaller draw of the same kind.
    """
    members = [order[strata[order] == each] for each in range(len(shares))]
    taken = np.bincount(strata[list(begun)], minlength=len(shares)).tolist()
    if {at for own, n in zip(members, taken, strict=True) for at in own[:n]} != set(begun):
        raise StanceError(
            "That sheet was drawn with other strata, so it cannot be extended with these."
        )

    def turn(stratum: int) -> tuple[int, float, int]:
        n = taken[stratum]
        return min(n, FEWEST_FOR_A_SHARE), (n + 0.5) / shares[stratum], stratum

    drawn = list(begun)
    waiting = sorted(turn(each) for each, own in enumerate(members) if taken[each] < len(own))
    while waiting and len(drawn) < count:
        *_, stratum = heapq.heappop(waiting)
        drawn.append(members[stratum][taken[stratum]])
        taken[stratum] += 1
        if taken[stratum] < len(members[stratum]):
            heapq.heappush(waiting, turn(stratum))
    return np.array(drawn)
