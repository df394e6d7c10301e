"""The sheet of random rows that people fill in: drawing it, and checking that it is the draw."""

import hashlib
import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lm_eval_stance.data.custom import LabelReader
from lm_eval_stance.data.records import Post
from lm_eval_stance.data.tables.cells import as_text, listed
from lm_eval_stance.data.tables.table import Table, check_output, write_table
from lm_eval_stance.errors import StanceError
from lm_eval_stance.labelling.labelled import LabelledFile, LabelledRow
from lm_eval_stance.labels import STANCES, Stance

# Format version, seed, rows drawn and the posts' hash. On every row, so it survives any sorting.
_CODE = re.compile(r"v(\d+)-seed(\d+)-rows(\d+)-([0-9a-f]{10})")
_FORMAT_VERSION = 1
_SHOWN_CHARACTERS = 30_000


@dataclass(frozen=True)
class Draw:
    rows: list[LabelledRow]  # in the order drawn
    code: str


def draw(rows: Iterable[LabelledRow], count: int, seed: int) -> Draw:
    """A simple random sample, by hash: the same in every Python, and a larger one extends it."""
    digest = hashlib.sha256()

    def hashed() -> Iterator[LabelledRow]:
        for row in rows:
            digest.update(
                f"{row.number} {_gist(row.post.text)} {_gist(row.post.target)}\n".encode()
            )
            yield row

    drawn = heapq.nsmallest(
        count, hashed(), key=lambda row: hashlib.sha256(f"{seed} {row.number}".encode()).digest()
    )
    return Draw(drawn, f"v{_FORMAT_VERSION}-seed{seed}-rows{count}-{digest.hexdigest()[:10]}")


def write_sheet(labelled: LabelledFile, output: Path, count: int, seed: int) -> int:
    if output.exists():
        raise StanceError(f"{output} already exists, and may hold someone's work. Name another.")
    drawn = draw(labelled.rows(), count, seed)
    if not drawn.rows:
        raise StanceError(f"{labelled.path} has no row with a post and a target.")
    shown = ["target", *["context"] * bool(labelled.layout.context_column), "text"]
    columns = ["row", *shown, "stance", "draw"]
    check_output(output, columns, len(drawn.rows), _SHOWN_CHARACTERS)
    rows = (
        [row.number, *(_shown(row.post, name) for name in shown), None, drawn.code]
        for row in drawn.rows
    )
    kinds: list[set[type]] = [{int if name == "row" else str} for name in columns]
    write_table(output, columns, rows, kinds, choices={"stance": STANCES})
    return len(drawn.rows)


def read_sheet(
    labelled: LabelledFile, path: Path, labels: LabelReader, sheet: str | None = None
) -> tuple[dict[int, Stance], int]:
    """People's stances by row number, and how many rows at the sheet's end they left blank."""
    table = Table(path, ["draw"], sheet=sheet)
    places = [table.column(name) for name in ("row", "text", "stance", "draw")]
    lines = [[as_text(cells[at]).strip() for at in places] for cells in table.rows()]
    lines = [line for line in lines if any(line)]
    drawn = _redraw(labelled, path, {code.lower() for *_, code in lines} - {""})

    expected = {str(row.number): row for row in drawn.rows}
    stances: dict[str, Stance | None] = {}
    for number, text, stance, _ in lines:
        key = re.sub(r"[.,]0{1,2}$|[\s,.']", "", number)  # as a spreadsheet may show it
        if key not in expected or key in stances:
            fault = "twice" if key in stances else "but it was not drawn"
            raise StanceError(f"{path} has row {number or '(blank)'} {fault}. Remove it.")
        if not _is_same_post(text, _shown(expected[key].post, "text")):
            raise StanceError(
                f"In {path}, row {number} does not have its own post. Was one column sorted or "
                "edited alone?"
            )
        stances[key] = labels.read(stance)
    labels.check(path, f"Use {', '.join(STANCES)}, or give --label-map.")

    in_order = [stances.get(key) for key in expected]
    while in_order and in_order[-1] is None:  # the start of a random order is still random
        in_order.pop()
    if not in_order:
        raise StanceError(f"The stance column of {path} is empty. Fill it in first.")
    if gaps := [key for key, stance in zip(expected, in_order, strict=False) if stance is None]:
        raise StanceError(
            f"{path} has no stance for row {listed(gaps, 10)}. Leaving out hard rows would bias "
            "the shares, so fill them in."
        )
    found = {int(key): stance for key, stance in stances.items() if stance}
    return found, len(expected) - len(found)


def _redraw(labelled: LabelledFile, path: Path, codes: set[str]) -> Draw:
    match = _CODE.fullmatch(min(codes)) if len(codes) == 1 else None
    if match is None:
        raise StanceError(
            f"{path} is not one sheet from stance sample: its draw column has changed."
        )
    version, seed, count = map(int, match.groups()[:3])
    if version != _FORMAT_VERSION:
        raise StanceError(f"A later release wrote {path}. Upgrade lm_eval_stance.")
    drawn = draw(labelled.rows(), count, seed)
    if drawn.code != match[0]:
        raise StanceError(
            f"{path} was drawn from other posts than {labelled.path} holds. Use the file that it "
            "came from, with no row added, removed or moved."
        )
    return drawn


def _shown(post: Post, name: str) -> str:
    return str(getattr(post, name)[:_SHOWN_CHARACTERS])


def _gist(text: str) -> str:
    """Letters and digits, which no format changes. Part of a draw's code."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _is_same_post(in_sheet: str, post: str) -> bool:
    """A sheet saved in a narrow encoding garbles other letters, or has question marks for them."""
    found, expected = (_gist(each.encode("ascii", "ignore").decode()) for each in (in_sheet, post))
    garbled = found == expected and bool(expected or "?" in in_sheet)
    return garbled or _gist(in_sheet) == _gist(post)
