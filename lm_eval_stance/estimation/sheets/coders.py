"""`stance coders`: how far people agree, where they do not, and a sheet for settling it."""

from collections import Counter
from itertools import chain, permutations

from tabulate import tabulate

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.output import methods
from lm_eval_stance.estimation.sheets.agreement import Agreement
from lm_eval_stance.estimation.sheets.classes import UNSURE
from lm_eval_stance.estimation.sheets.coder_columns import SETTLED
from lm_eval_stance.estimation.sheets.codings import CodedRow, Codings, coders_of, is_same_post
from lm_eval_stance.estimation.sheets.sheet import Sheet
from lm_eval_stance.estimation.stats.checked import Estimate

_FEWEST_SHARED = 30


def describe_coders(answers: Codings) -> tuple[str, Estimate | None]:
    """What the command prints, and the alpha that it leads with."""
    _check_comparable(answers)
    lines, disputed = list(answers.lines.values()), _disputed(answers)
    found = Agreement.of(lines)
    summary = "Krippendorff's alpha is undefined, since every label is the same."
    if alpha := found.written or found.stances:
        summary = (
            f"Krippendorff's alpha is {alpha.value:.3f} (95% interval {alpha.low:.3f} to "
            f"{alpha.high:.3f}), where 1 is full agreement and 0 is that of chance."
        )
    if found.written:
        summary += f"\nThat is in the {found.classes} classes that they used."
        summary += f" As stances, it is {found.stances.value:.3f}." if found.stances else ""
    if found.posts < _FEWEST_SHARED:
        summary += (
            f" With under {_FEWEST_SHARED} shared posts, its interval is too narrow to trust."
        )
    open_rows = sum(line.verdict is None for line in disputed.values())
    (coders, most), rows = coders_of(lines), sum(len(line.classes) > 1 for line in lines)
    heading = f"{most} coders" if coders == most else f"Up to {most} coders a row"
    heading += f", and {rows:,} rows that two or more labelled."
    if found.posts < rows:
        heading += f" Those are {found.posts:,} distinct posts, and alpha counts each once."
    parts = [
        f"{heading}\n{summary}",
        "\n".join([answers.columns_read, *answers.copies]),
        _by_coder(answers),
        f"They disagree on {len(disputed):,} rows, of which {open_rows:,} have no majority and are "
        "not settled.",
        f"For a methods section:\n\n{methods.of_coders(answers)}",
    ]
    return "\n\n".join(parts), alpha


def sheet_to_settle(answers: Codings) -> Sheet:
    """Rows with no majority come first, since only those must be settled."""
    disputed = sorted(_disputed(answers).items(), key=lambda pair: pair[1].verdict is not None)
    shown = list(dict.fromkeys(name for line in answers.lines.values() for name in line.shown))
    is_ours = all(any(line.codes.values()) for line in answers.lines.values())
    taken = {"row", "draw", "stance", SETTLED, *shown}
    coders = [f"{name} (coder)" if name.lower() in taken else name for name in answers.coders]
    rows = [
        [
            number,
            *map(line.shown.get, shown),
            *map(line.votes.get, answers.coders),
            line.settled,
            *([line.codes[_largest(answers, line)]] if is_ours else []),
        ]
        for number, line in disputed
    ]
    return Sheet(["row", *shown, *coders, SETTLED, *(["draw"] if is_ours else [])], rows, SETTLED)


def _largest(answers: Codings, line: CodedRow) -> str:
    """The sheet that has this row and the most others, as one may extend another."""
    return max((s for s in answers.sheets if s.name in line.codes), key=lambda s: s.row_count).name


def _check_comparable(answers: Codings) -> None:
    for number, line in answers.lines.items():
        first, *others = line.texts.values()
        if not all(is_same_post(first, other) for other in others):
            raise StanceError(f"Row {number} is not the same post in {' and '.join(line.texts)}.")
    if len(answers.coders) < 2:
        raise StanceError(
            f"{answers.name} has the labels of {len(answers.coders)} coder. Give a sheet for each, "
            f"or one with a column for each. {' '.join(answers.copies)}".rstrip()
        )
    if not any(len(line.votes) > 1 for line in answers.lines.values()):
        raise StanceError(f"No row of {answers.name} has the labels of two coders.")


def _disputed(answers: Codings) -> dict[int, CodedRow]:
    votes = {number: set(line.votes.values()) for number, line in answers.lines.items()}
    return {n: answers.lines[n] for n, own in votes.items() if len(own) > 1 or UNSURE in own}


def _by_coder(answers: Codings) -> str:
    pairs: dict[str, Counter[tuple[str, str]]] = {name: Counter() for name in answers.coders}
    given: dict[str, Counter[str]] = {name: Counter() for name in answers.coders}
    for line in answers.lines.values():
        for coder, stance in line.votes.items():
            given[coder][stance] += 1
        for (coder, own), (_, other) in permutations(line.votes.items(), 2):
            pairs[coder][own, other] += 1
    rows, classes = [], list(dict.fromkeys(chain(STANCES, *given.values())))
    for coder, found in pairs.items():
        total, alike = given[coder].total(), sum(found[each, each] for each in classes)
        unlike = [(pair, count) for pair, count in found.most_common() if pair[0] != pair[1]]
        rows.append(
            [
                printable(coder),
                f"{total:,}",
                *(f"{given[coder][stance] / max(total, 1):.0%}" for stance in classes),
                f"{alike / found.total():.0%}" if found else "n/a",
                "; ".join(f"{own} for {other} ({count:,})" for (own, other), count in unlike[:2]),
            ]
        )
    headers = [
        "coder",
        "rows",
        *map(printable, classes),
        "same as others",
        "most often says, for another's (times)",
    ]
    return str(tabulate(rows, headers, disable_numparse=True))
