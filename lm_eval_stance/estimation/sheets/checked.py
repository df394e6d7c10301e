"""Makes sure that the answered rows are the random draw, and gives each its weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.posts import Floats, Integers, Posts
from lm_eval_stance.estimation.sheets.coder_columns import SETTLED, place_of
from lm_eval_stance.estimation.sheets.codings import Codings, listed_rows
from lm_eval_stance.estimation.sheets.draws import Code, Draw, changed_codes, shuffled
from lm_eval_stance.estimation.sheets.strata import known_parts, remaining_splits, strata_in
from lm_eval_stance.estimation.variables.dates import DateOrder


@dataclass(frozen=True)
class Checked:
    """A stratified random sample of the posts. A simple one has a single stratum."""

    at: Integers  # each row's place among the posts
    stances: Integers
    strata: Integers
    sizes: Integers  # of each stratum, in posts
    parts: Integers | None = None  # equal for posts that may share a stratum; by default all may

    def __len__(self) -> int:
        return len(self.at)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.strata, minlength=len(self.sizes))

    @cached_property
    def weights(self) -> Floats:
        """The posts that each row stands for: one over its chance of being drawn."""
        return np.asarray((self.sizes / self.counts)[self.strata])

    @cached_property
    def post_weights(self) -> Floats:
        """What each post would stand for if drawn: the most, where its stratum is in doubt."""
        parts = np.zeros(self.sizes.sum(), np.int64) if self.parts is None else self.parts
        most = np.zeros(parts.max() + 1)
        np.maximum.at(most, parts[self.at], self.weights)
        found = np.where(most > 0, most, most.max())[parts]
        found[self.at] = self.weights
        return found


def draw_of(answers: Codings) -> Draw:
    """The largest of the sheets' draws, as one may extend another."""
    return max((code.draw for code in _codes(answers).values()), key=lambda each: each.count)


def drawn_rows(
    labelled: LabelledFile, posts: Posts, answers: Codings
) -> tuple[Draw, dict[int, Code]]:
    """The numbers of the rows that a sheet holds, in the order drawn.

    `posts` must have kept the sheets' own.
    """
    codes, draw = _codes(answers), draw_of(answers)
    if draw.posts_hash != labelled.posts_hash:
        raise StanceError(
            f"{answers.name} was drawn from other posts than {labelled.name} holds. Use the file "
            "that it came from, with no row added, removed or moved."
        )
    if draw.strata:
        own = {number: code for number, code in codes.items() if code.draw == draw}
        drawn = dict(sorted(own.items(), key=lambda pair: pair[1].place))
    else:
        numbers = posts.numbers[shuffled(posts.numbers, draw.seed)[: draw.count]]
        drawn = dict.fromkeys(numbers.tolist(), Code(draw))
    last = labelled.record.statuses.total()
    for number in answers.lines:
        # Before it knew them for what they are, a release may have drawn rows such as "[deleted]".
        if number not in posts.kept and 0 < number <= last and not draw.strata:
            continue
        if number not in drawn or number not in posts.kept:
            raise StanceError(f"{answers.name} has row {number} but it was not drawn. Remove it.")
        answers.check_post(number, posts.kept[number], "Was one column sorted or edited alone?")
    return draw, drawn


def check_sheets(
    labelled: LabelledFile, posts: Posts, answers: Codings, order: DateOrder | None
) -> tuple[Checked, Draw, int]:
    """The checked rows, their draw, and how many rows at its end were left blank.

    `posts` must have the fields of the draw's `remaining_splits`.
    """
    draw, drawn = drawn_rows(labelled, posts, answers)
    stances, numbers = answers.stances(), list(drawn)
    while numbers and numbers[-1] not in stances:  # the start of a random order is still random
        numbers.pop()
    gaps = [number for number in numbers if number not in stances]
    if gaps or not numbers or (draw.strata and drawn[numbers[-1]].place != len(numbers)):
        which = f"row {listed_rows(gaps)}" if gaps else "rows that were drawn and then removed"
        remedy = "fill them in"
        if all(sheet.has(SETTLED) for sheet in answers.sheets):
            remedy = "give the coders' own sheets too"
        raise StanceError(
            f"{answers.name} has no stance for {which}. Leaving out hard rows would bias the "
            f"estimates, so {remedy}."
        )
    strata, sizes, parts = np.zeros(len(numbers), np.int64), np.array([len(posts)]), None
    if draw.strata:
        strata, sizes = strata_in(drawn[number] for number in numbers)
        answered = {number: drawn[number] for number in numbers}
        parts = known_parts(posts, remaining_splits(draw, labelled.table), answered, order)
    people = np.array([STANCES.index(stances[number]) for number in numbers])
    checked = Checked(np.searchsorted(posts.numbers, numbers), people, strata, sizes, parts)
    if draw.strata and (sizes.sum() != len(posts) or (checked.counts < np.minimum(sizes, 2)).any()):
        raise StanceError(
            f"Some strata have under two answers in {answers.name}. Fill in more, from the top."
        )
    return checked, draw, sum(number in answers.lines for number in drawn) - len(numbers)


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
    if len({(draw.seed, draw.posts_hash) for own in draws.values() for draw in own}) > 1:
        raise StanceError(
            f"{answers.name} are different draws. Give each coder a copy of one sheet."
        )
    codes: dict[int, Code] = {}
    for where in sorted(draws, key=lambda each: next(iter(draws[each])).count):
        codes |= by_sheet[where]
    return codes
