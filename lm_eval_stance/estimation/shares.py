"""What `stance shares` prints."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from tabulate import tabulate

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.metrics import Outcome, Scorer, count_outcomes
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.estimation.estimator import Share, corrected_share
from lm_eval_stance.estimation.evidence import Doubt, doubt
from lm_eval_stance.estimation.labelled_file import LabelledFile

FEWEST_CHECKED = 30
MOST_GROUPS = 200
MOST_TARGETS_SPLIT = 20


@dataclass
class Group:
    labels: Counter[Stance | None] = field(default_factory=Counter)
    checked: list[Outcome] = field(default_factory=list)

    @property
    def has_enough(self) -> bool:
        return len(self.checked) >= min(FEWEST_CHECKED, self.labels.total())

    def share(self, stance: Stance, *, use_model: bool) -> Share:
        people, model = (np.array(self.checked, object) == stance).T
        rows = self.labels.total()
        if not use_model:
            return corrected_share(people, np.zeros_like(model), 0.0, rows)
        return corrected_share(people, model, self.labels[stance] / rows, rows)


@dataclass
class Tally:
    """A labelled file's rows, counted by group."""

    columns: list[str]  # that the groups are split by
    targets_pooled: bool
    # By their values in those columns. Those with fewer values are the totals.
    groups: dict[tuple[str, ...], Group] = field(default_factory=dict)
    whole: Group = field(default_factory=Group)
    checked_posts: list[str] = field(default_factory=list)
    edited_rows: int = 0
    doubt: Doubt | None = None


def count_rows(labelled: LabelledFile, people: Mapping[int, Stance], by: Sequence[str]) -> Tally:
    table, target = labelled.table, labelled.layout.target_column
    asked = [table.columns[at] for at in dict.fromkeys(map(table.column, by))]
    targets = _count_targets(labelled) if target else 1
    target = table.columns[table.column(target)] if target else None
    # Support for rivals does not add up to a share of anything, so there is no total over them.
    split = [target] if target and (1 < targets <= MOST_TARGETS_SPLIT or target in asked) else []
    columns = list(dict.fromkeys([*split, *asked]))
    tally = Tally(columns, targets_pooled=targets > 1 and not split)

    spellings: list[dict[str, str]] = [{} for _ in columns]
    seen_rows = seen_checked = 0
    for row in (each for each in labelled.rows(columns) if each.is_post):
        values = tuple(
            known.setdefault(_group_key(value), value)
            for known, value in zip(spellings, row.groups, strict=True)
        )
        keys = {values[: len(split)], values}
        for group in (tally.whole, *(tally.groups.setdefault(key, Group()) for key in keys)):
            group.labels[row.label] += 1
            if row.number in people:
                group.checked.append((people[row.number], row.label))
        if row.number in people:
            tally.checked_posts.append(post_key(row.post.text))
        if people and row.post.text in labelled.seen:
            seen_rows += 1
            seen_checked += row.number in people
        tally.edited_rows += row.edited
        if len(tally.groups) > (MOST_GROUPS + 1) * (
            targets if targets <= MOST_TARGETS_SPLIT else 1
        ):
            raise StanceError(f"--by gives over {MOST_GROUPS} groups. Split by a coarser column.")
    if not tally.whole.labels:
        raise StanceError(f"{labelled.path} has no row with a post and a target.")
    if people:
        sizes = {"rows": tally.whole.labels.total(), "checked": len(people)}
        tally.doubt = doubt(labelled.seen, seen_rows=seen_rows, seen_checked=seen_checked, **sizes)
    return tally


def _group_key(value: str) -> str:
    return " ".join(value.casefold().split())


def _count_targets(labelled: LabelledFile) -> int:
    """Only as far as it matters."""
    found = set()
    for row in labelled.rows():
        if row.is_post:
            found.add(_group_key(row.post.target))
        if len(found) > MOST_TARGETS_SPLIT:
            break
    return len(found)


def describe_shares(labelled: LabelledFile, people: Mapping[int, Stance], by: Sequence[str]) -> str:
    tally = count_rows(labelled, people, by)
    headers = [*(tally.columns or [""]), "rows", "stance", "naive count (uncorrected)"]
    if people:
        estimate = "people's labels alone" if tally.doubt else "corrected share"
        headers += ["checked", estimate, "95% interval"]
    rows = [line for key in sorted(tally.groups) for line in _lines(tally, key)]
    can_score = people and tally.doubt in (None, Doubt.SAW_OTHERS)
    parts = [
        _model_scores(tally) if can_score else "",
        tabulate(rows, list(map(printable, headers)), disable_numparse=True),
        "\n".join(_notes(labelled, tally)),
    ]
    return "\n\n".join(filter(None, parts))


def _lines(tally: Tally, key: tuple[str, ...]) -> list[list[str]]:
    names = [printable(value) or "(blank)" for value in key]
    names += ["all rows"] * (max(len(tally.columns), 1) - len(key))
    group, lines = tally.groups[key], []
    rows, checked = group.labels.total(), f"{len(group.checked):,}"
    with_label = rows - group.labels[None]
    for stance in STANCES:
        naive = f"{group.labels[stance] / with_label:.1%}" if with_label else "n/a"
        line = [*names, f"{rows:,}", stance, naive]
        if group.has_enough:
            share = group.share(stance, use_model=not tally.doubt)
            line += [checked, f"{share.value:.1%}", f"{share.low:.1%} to {share.high:.1%}"]
        elif tally.whole.checked:
            line += [checked, "too few checked", ""]
        lines.append(line)
    return lines


def _model_scores(tally: Tally) -> str:
    from sklearn.metrics import cohen_kappa_score  # slow, and needless with no sheet

    checked = tally.whole.checked
    counts, scorer = count_outcomes(checked), Scorer.of(gold for gold, _ in checked)
    scores = []
    for metric, name in {"macro_f1": "macro-F1", "f_avg": "F_avg", "acc": "accuracy"}.items():
        error = scorer.standard_error(metric, checked, tally.checked_posts)
        if error is None:
            return "Too few posts were checked to score the model."
        scores.append(f"{name} {scorer.score(metric, counts):.3f} ± {error:.3f}")
    with warnings.catch_warnings(action="ignore"):  # when both give one stance throughout
        kappa = cohen_kappa_score(*zip(*((gold, str(said)) for gold, said in checked), strict=True))
    scores.append("Cohen's kappa " + ("undefined" if np.isnan(kappa) else f"{kappa:.3f}"))
    return f"The model, on {len(checked):,} checked rows (± standard error):\n{', '.join(scores)}"


def _notes(labelled: LabelledFile, tally: Tally) -> list[str]:
    notes, whole = [], tally.whole
    if tally.doubt:
        notes.append(f"{tally.doubt.value}. The estimate rests on people's labels alone.")
    if tally.edited_rows:
        notes.append(
            f"Rows whose {labelled.stance_column} was edited, counted as the model labelled them: "
            f"{tally.edited_rows:,}. People's labels count only in a sheet."
        )
    if left_out := labelled.table.row_count - whole.labels.total():
        notes.append(f"Rows with no post or no target, left out of everything: {left_out:,}.")
    if unlabelled := whole.labels[None]:
        note = f"Rows with a post but no label, left out of the naive count: {unlabelled:,}."
        if whole.checked:
            note += " The estimates cover them, through those that were checked."
        notes.append(note)
    if not left_out and not unlabelled:
        notes.append("Every row has a label.")
    if tally.targets_pooled:
        notes.append(
            f"There are over {MOST_TARGETS_SPLIT} targets, so each share is of stances toward a "
            f"post's own target. To part them, add --by {labelled.layout.target_column}."
        )
    if not whole.checked:
        notes.append(
            "UNCORRECTED: these counts carry the model's bias, which can be tens of points. To "
            "correct them, fill in a sheet from stance sample and pass it as --checked."
        )
    elif not all(group.has_enough for group in tally.groups.values()):
        notes.append(
            f"An estimate needs {FEWEST_CHECKED} checked rows. Draw more with the same --seed: the "
            "new sheet starts with the rows of this one."
        )
    return notes
