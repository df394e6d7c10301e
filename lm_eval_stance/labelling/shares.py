"""What `stance shares` prints."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import cohen_kappa_score
from tabulate import tabulate

from lm_eval_stance.errors import StanceError
from lm_eval_stance.escaping import printable
from lm_eval_stance.labelling.estimator import corrected_share
from lm_eval_stance.labelling.labelled import LabelledFile
from lm_eval_stance.labels import STANCES, Stance
from lm_eval_stance.metrics import Outcome, Scorer, count_outcomes

FEWEST_CHECKED = 30
MOST_GROUPS = 200


@dataclass
class _Group:
    labels: Counter[Stance | None] = field(default_factory=Counter)
    checked: list[Outcome] = field(default_factory=list)


def describe_shares(
    labelled: LabelledFile, people: Mapping[int, Stance] | None, by: str | None
) -> str:
    whole = _Group()
    groups: dict[str, _Group] = defaultdict(_Group)
    spellings: dict[str, str] = {}
    for row in labelled.rows(by):
        for group in (whole, groups[spellings.setdefault(row.group.casefold(), row.group)]):
            group.labels[row.label] += 1
            if people and row.number in people:
                group.checked.append((people[row.number], row.label))
        if len(groups) > MOST_GROUPS:
            raise StanceError(f"{by!r} has over {MOST_GROUPS} values. Split by a coarser column.")
    if not whole.labels:
        raise StanceError(f"{labelled.path} has no row with a post and a target.")

    named = [("all rows", whole)]
    named += [(printable(name) or "(blank)", groups[name]) for name in sorted(groups) if by]
    headers = [by or "", "rows", "stance", "naive count (uncorrected)"]
    headers += ["checked", "corrected share", "95% interval"] * bool(people)
    rows = [line for name, group in named for line in _lines(name, group, bool(people))]
    parts = [
        _model_scores(whole.checked) if people else "",
        tabulate(rows, headers, disable_numparse=True),
        "\n".join(_notes(labelled, whole, [group for _, group in named], by)),
    ]
    return "\n\n".join(filter(None, parts))


def _lines(name: str, group: _Group, with_sheet: bool) -> list[list[str]]:
    rows, lines = group.labels.total(), []
    with_label = rows - group.labels[None]
    for stance in STANCES:
        naive = f"{group.labels[stance] / with_label:.1%}" if with_label else "n/a"
        line = [name, f"{rows:,}", stance, naive]
        if with_sheet and _has_enough(group):
            people, model = (np.array(group.checked, object) == stance).T
            share = corrected_share(people, model, group.labels[stance] / rows, rows)
            interval = f"{share.low:.1%} to {share.high:.1%}"
            line += [f"{len(group.checked):,}", f"{share.value:.1%}", interval]
        elif with_sheet:
            line += [f"{len(group.checked):,}", "too few checked", ""]
        lines.append(line)
    return lines


def _has_enough(group: _Group) -> bool:
    return len(group.checked) >= min(FEWEST_CHECKED, group.labels.total())


def _model_scores(checked: list[Outcome]) -> str:
    pairs = [(gold, label) for gold, label in checked if label]
    if len(pairs) < 2:
        return "The model labelled too few of the checked rows to be scored."
    counts, scorer = count_outcomes(pairs), Scorer.of(gold for gold, _ in pairs)
    names = {"macro_f1": "macro-F1", "f_avg": "F_avg", "acc": "accuracy"}
    scores = [
        f"{name} {scorer.score(metric, counts):.3f} ± "
        f"{scorer.standard_error(metric, pairs, range(len(pairs))):.3f}"
        for metric, name in names.items()
    ]
    with warnings.catch_warnings(action="ignore"):  # when both give one stance throughout
        kappa = cohen_kappa_score(*zip(*pairs, strict=True))
    scores.append("Cohen's kappa " + ("undefined" if np.isnan(kappa) else f"{kappa:.3f}"))
    heading = f"The model, on the {len(pairs):,} checked rows that it labelled (± standard error):"
    return f"{heading}\n{', '.join(scores)}"


def _notes(
    labelled: LabelledFile, whole: _Group, groups: list[_Group], by: str | None
) -> list[str]:
    notes, unlabelled = [], whole.labels[None]
    if left_out := labelled.table.row_count - whole.labels.total():
        notes.append(f"Rows with no post or no target, left out of everything: {left_out:,}.")
    if unlabelled:
        covered = " The corrected shares cover them, through those that were checked."
        notes.append(
            f"Rows with a post but no label, left out of the naive count: {unlabelled:,}."
            + covered * bool(whole.checked)
        )
    if not left_out and not unlabelled:
        notes.append("Every row has a label.")
    if labelled.layout.target_column and by is None:
        notes.append(
            f"All targets are pooled. To part them, add --by {labelled.layout.target_column}."
        )
    if not whole.checked:
        notes.append(
            "UNCORRECTED: these counts carry the model's bias, which can be tens of points. To "
            "correct them, fill in a sheet from stance sample and pass it as --checked."
        )
    elif not all(map(_has_enough, groups)):
        notes.append(
            f"A corrected share needs {FEWEST_CHECKED} checked rows. Draw more with the same "
            "--seed: the new sheet starts with the rows of this one."
        )
    return notes
