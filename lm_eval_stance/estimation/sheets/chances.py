"""Makes sure that the answered rows are the random draw, and gives each its weight."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.evidence import Evidence, FromSheets, check_is_blind
from lm_eval_stance.estimation.posts import Posts, recorded_copies
from lm_eval_stance.estimation.sheets.coder_columns import SETTLED, place_of
from lm_eval_stance.estimation.sheets.codings import Codings, listed_rows
from lm_eval_stance.estimation.sheets.draws import (
    FEWEST_IN_A_STRATUM,
    Code,
    Draw,
    changed_codes,
    shuffled,
)
from lm_eval_stance.estimation.sheets.strata import Units, known_parts, remaining_splits, strata_in
from lm_eval_stance.estimation.stats.checked import Checked, Integers
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.labelling.labelled_file import LabelledFile


class DrawnRows(NamedTuple):
    """A sheet's rows, set against a file that may have been filtered or have grown since."""

    draw: Draw
    codes: dict[int, Code]  # by number, in the order drawn
    units: dict[int, int]  # the id of each whose post is still in the file
    frame: Integers  # the numbers of the posts that it was drawn from


def draw_of(answers: Codings) -> Draw:
    """The largest of the sheets' draws, as one may extend another."""
    return max((code.draw for code in _codes(answers).values()), key=lambda each: each.count)


def drawn_rows(labelled: LabelledFile, posts: Posts, answers: Codings) -> DrawnRows:
    """The rows that the sheets were drawn with. `posts` must have kept their own."""
    codes, draw, frame = _codes(answers), draw_of(answers), posts.numbers
    if not labelled.is_whole or draw.posts_hash != labelled.posts_hash:
        if (numbers := labelled.numbers_when(draw.posts_hash)) is None:
            raise StanceError(
                f"{answers.name} was drawn from other posts than {labelled.name} holds. Use the "
                "file that it came from. If the posts have changed, label them with --extend and "
                "that file."
            )
        frame = np.array(numbers)
    if draw.is_simple:
        drawn = dict.fromkeys(frame[shuffled(frame, draw.seed)[: draw.count]].tolist(), Code(draw))
    else:
        own = {number: code for number, code in codes.items() if code.draw == draw}
        drawn = dict(sorted(own.items(), key=lambda pair: pair[1].place))
    last, in_frame = labelled.record.statuses.total(), np.isin(list(answers.lines), frame)
    for number, could_be in zip(answers.lines, in_frame, strict=True):
        # Before it knew them for what they are, a release may have drawn rows such as "[deleted]".
        if not could_be and number not in posts.kept and 0 < number <= last and draw.is_simple:
            continue
        if number not in drawn or not could_be:
            raise StanceError(f"{answers.name} has row {number} but it was not drawn. Remove it.")
        if number in posts.kept:
            answers.check_post(number, posts.kept[number], "Was one column sorted or edited alone?")
    ids = _ids(labelled, posts, np.array(list(drawn))) if draw.distinct else np.array(list(drawn))
    is_there = np.isin(ids, posts.copies if draw.distinct else posts.numbers)
    units = {n: int(own) for n, own, kept in zip(drawn, ids, is_there, strict=True) if kept}
    gone = int((~np.isin(frame, posts.numbers)).sum())
    most_chance = len(drawn) / len(frame)
    if not draw.is_simple:
        strata, sizes = strata_in(drawn.values())
        most_chance = (np.bincount(strata) / sizes).max()
    check_is_blind(gone, len(drawn) - len(units), most_chance, f"taken out of {labelled.name}")
    return DrawnRows(draw, drawn, units, frame)


def check_sheets(
    labelled: LabelledFile, posts: Posts, answers: Codings, order: DateOrder | None
) -> Evidence:
    """What the sheets say of these posts, which must have the draw's `remaining_fields`."""
    drawn, verdicts = drawn_rows(labelled, posts, answers), answers.classes()
    draw, numbers = drawn.draw, _answered(drawn, answers, verdicts)
    everything, in_frame = Units(posts, draw), np.isin(posts.numbers, drawn.frame)
    is_covered = np.isin(everything.of_posts, everything.of_posts[in_frame])
    units = everything if is_covered.all() else Units(posts.only(np.flatnonzero(is_covered)), draw)
    is_whole = in_frame.sum() == len(drawn.frame)

    strata, sizes = np.zeros(len(numbers), np.int64), np.array([len(drawn.frame)])
    if not draw.is_simple:
        strata, sizes = strata_in(drawn.codes[number] for number in numbers)
        has_few = (np.bincount(strata) < np.minimum(sizes, FEWEST_IN_A_STRATUM)).any()
        if has_few or sizes.sum() < len(units.ids):
            raise StanceError(
                f"Some strata have under two answers in {answers.name}. Fill in more, from the top."
            )
        if is_whole and sizes.sum() > len(units.ids):
            raise StanceError(
                f"The posts of {labelled.name} are not as they were when {answers.name} was drawn. "
                "Use the file as stance label wrote it."
            )
    stands_for, is_there = sizes / np.bincount(strata), np.isin(numbers, list(drawn.units))
    numbers, strata = [each for each in numbers if each in drawn.units], strata[is_there]
    if not numbers:
        raise StanceError(f"No answered row of {answers.name} is still in {labelled.name}.")
    at = np.searchsorted(units.ids, [drawn.units[each] for each in numbers])

    # A unit that was not drawn stands for the most that it may, where its stratum is in doubt.
    parts = np.zeros(len(units.ids), np.int64)
    if not draw.is_simple:
        parts = known_parts(
            units.traits(remaining_splits(draw, labelled.table), order), at, strata, sizes
        )
    most = np.zeros(parts.max() + 1)
    np.maximum.at(most, parts[at], stands_for[strata])
    weights = np.where(most > 1, most, stands_for.max())[parts]
    weights[at] = stands_for[strata]

    post_weights, row_of = np.full(len(posts), np.inf), np.full(len(units.ids), -1)
    post_weights[is_covered], row_of[at] = weights[units.of_posts], np.arange(len(at))
    rows = row_of[units.of_posts]
    places, rows = np.flatnonzero(is_covered)[rows >= 0], rows[rows >= 0]
    classes, people = np.unique([verdicts[each] for each in numbers], return_inverse=True)
    # Filtering leaves a stratum's number of rows to chance.
    fixed = strata[rows] * is_whole
    copies = everything.of_posts if draw.distinct else None
    lines = {
        int(n): answers.lines[numbers[row]]
        for n, row in zip(posts.numbers[places], rows, strict=True)
    }
    blank = sum(n in answers.lines and n not in verdicts for n in drawn.units)
    return Evidence(
        Checked(places, people[rows], post_weights, fixed, copies),
        classes.tolist(),
        FromSheets(answers, draw, lines, blank),
    )


def _ids(labelled: LabelledFile, posts: Posts, numbers: Integers) -> Integers:
    """The first row with each of these rows' posts."""
    if (recorded := recorded_copies(labelled, numbers)) is not None:
        return recorded
    if not np.isin(numbers, posts.numbers).all():
        raise StanceError(
            f"Rows were taken out of {labelled.name}, whose record does not say which others "
            "repeat them. Use the whole file, with --where."
        )
    return posts.copies[np.searchsorted(posts.numbers, numbers)]


def _answered(drawn: DrawnRows, answers: Codings, verdicts: dict[int, str]) -> list[int]:
    """The drawn rows up to the last that has an answer. Any gap before that is refused."""
    numbers, is_simple = list(drawn.codes), drawn.draw.is_simple
    while numbers and numbers[-1] not in verdicts:  # the start of a random order is still random
        numbers.pop()
    gaps = [each for each in numbers if each not in verdicts and each in drawn.units]
    if gaps or not numbers or not (is_simple or drawn.codes[numbers[-1]].place == len(numbers)):
        which = f"row {listed_rows(gaps)}" if gaps else "rows that were drawn and then removed"
        remedy = "fill them in"
        if all(sheet.has(SETTLED) for sheet in answers.sheets):
            remedy = "give the coders' own sheets too"
        raise StanceError(
            f"{answers.name} has no stance for {which}. Leaving out hard rows would bias the "
            f"estimates, so {remedy}."
        )
    return numbers


@lru_cache(1)
def _codes(answers: Codings) -> dict[int, Code]:
    """Each row's draw code, from the largest draw that has it, as a sheet may be extended."""
    for sheet in answers.sheets:
        place_of(sheet, "draw")
    by_sheet: dict[str, dict[int, Code]] = {sheet.name: {} for sheet in answers.sheets}
    for number, line in answers.lines.items():
        for where, text in line.codes.items():
            if text:
                by_sheet[where][number] = Code.read(text, number, where)
    draws = {where: {code.draw for code in own.values()} for where, own in by_sheet.items() if own}
    for where, own in draws.items():
        if len(own) > 1:
            raise changed_codes(where)
    if not draws:
        raise changed_codes(answers.name)
    # Sheets on other posts must be of a file that grew, between one and the next.
    ordered = sorted(draws, key=lambda each: next(iter(draws[each])).count)
    (last,) = draws[ordered[-1]]
    if any(
        draw.seed != last.seed
        or (draw.posts_hash != last.posts_hash and len(draw.waves) >= len(last.waves))
        for (draw,) in draws.values()
    ):
        raise StanceError(
            f"{answers.name} are different draws. Give each coder a copy of one sheet."
        )
    codes: dict[int, Code] = {}
    for where in ordered:
        codes |= by_sheet[where]
    return codes
