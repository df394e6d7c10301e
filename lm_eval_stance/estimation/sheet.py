"""The sheet of random rows that people fill in: drawing it, and checking that it is the draw."""

import hashlib
import heapq
import re
from dataclasses import dataclass
from pathlib import Path

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import replacing
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.estimation.labelled_file import LabelledFile, LabelledRow, row_number
from lm_eval_stance.labelling.row_record import gist
from lm_eval_stance.tables.cells import as_text, listed
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.table import Table, check_output, write_table

# Format version, seed, rows drawn and the posts' hash. On every row, so it survives any sorting.
_CODE = re.compile(r"v(\d+)-seed(\d+)-rows(\d+)-([0-9a-f]{10})")
_FORMAT_VERSION = 1
_FIGURE = re.compile(r"[\W\dETet]+")
_SHOWN_CHARACTERS = 30_000


@dataclass(frozen=True)
class Draw:
    rows: list[LabelledRow]  # in the order drawn
    code: str


def draw(labelled: LabelledFile, count: int, seed: int) -> Draw:
    """A simple random sample, by hash: the same in every Python, and a larger one extends it."""
    drawn = heapq.nsmallest(
        count,
        (row for row in labelled.rows() if row.is_post),
        key=lambda row: hashlib.sha256(f"{seed} {row.number}".encode()).digest(),
    )
    return Draw(drawn, f"v{_FORMAT_VERSION}-seed{seed}-rows{count}-{labelled.posts_hash}")


def write_sheet(labelled: LabelledFile, output: Path, count: int, seed: int) -> int:
    if output.exists():
        raise StanceError(f"{output} already exists, and may hold someone's work. Name another.")
    drawn = draw(labelled, count, seed)
    if not drawn.rows:
        raise StanceError(f"{labelled.path} has no row with a post and a target.")
    shown = ["target", "context", "text"] if labelled.layout.context_column else ["target", "text"]
    columns = ["row", *shown, "stance", "draw"]
    check_output(output, columns, len(drawn.rows), _SHOWN_CHARACTERS)
    rows = (
        [row.number, *(_shown(row.post, name) for name in shown), None, drawn.code]
        for row in drawn.rows
    )
    kinds: list[set[type]] = [{int if name == "row" else str} for name in columns]
    with replacing(output) as staged:
        write_table(staged, columns, rows, kinds, choices={"stance": STANCES})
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

    expected = {row.number: row for row in drawn.rows}
    strays = {row_number(number) for number, *_ in lines} - expected.keys()
    # Before it knew them for what they are, a release may have drawn rows such as "[deleted]".
    rows = labelled.rows() if strays else ()
    not_posts = {row.number for row in rows if row.number in strays and not row.is_post}
    stances: dict[int, Stance | None] = {}
    for number, text, stance, _ in lines:
        key = row_number(number)
        if key in not_posts:
            continue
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
    found = {key: stance for key, stance in stances.items() if stance}
    return found, len(stances) - len(found)


def _redraw(labelled: LabelledFile, path: Path, codes: set[str]) -> Draw:
    match = _CODE.fullmatch(min(codes)) if len(codes) == 1 else None
    if match is None:
        raise StanceError(
            f"{path} is not one sheet from stance sample: its draw column has changed."
        )
    version, seed, count = map(int, match.groups()[:3])
    if version != _FORMAT_VERSION:
        raise StanceError(f"A later release wrote {path}. Upgrade lm_eval_stance.")
    drawn = draw(labelled, count, seed)
    if drawn.code != match[0]:
        raise StanceError(
            f"{path} was drawn from other posts than {labelled.path} holds. Use the file that it "
            "came from, with no row added, removed or moved."
        )
    return drawn


def _shown(post: Post, name: str) -> str:
    return str(getattr(post, name)[:_SHOWN_CHARACTERS])


def _is_same_post(in_sheet: str, post: str) -> bool:
    """Either may have been through a spreadsheet, which respells what looks like a number or a
    date, and in a narrow encoding garbles other letters or puts question marks for them."""
    both = (in_sheet, post)
    found, expected = (gist(each.encode("ascii", "ignore").decode()) for each in both)
    garbled = found == expected and bool(expected or "?" in in_sheet + post)
    figures = all(len(each) < 25 and any(map(str.isdigit, each)) for each in both)
    figures = figures and any(_FIGURE.fullmatch(each) for each in both)
    return garbled or figures or gist(in_sheet) == gist(post)
