"""A labelled file with its checked rows: all that an estimate is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lm_eval_stance.estimation.evidence import Doubt, doubt
from lm_eval_stance.estimation.labelled_file import LabelledFile
from lm_eval_stance.estimation.model_quality import Quality, quality_of
from lm_eval_stance.estimation.posts import NO_LABEL, Integers, Posts, read_posts
from lm_eval_stance.estimation.sheets.checked import Checked, check_sheets, draw_of
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.sheets.draws import Draw
from lm_eval_stance.estimation.sheets.strata import remaining_splits
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import Grouping, Split, grouping, splits_named

# Support for rivals does not add up to a share of anything. Past this many, targets are topics.
MOST_RIVAL_TARGETS = 20


@dataclass(frozen=True)
class Evidence:
    answers: Codings
    checked: Checked
    draw: Draw
    blank_rows: int
    doubt: Doubt | None


@dataclass(frozen=True)
class CheckedFile:
    """The tables, the notes and the methods paragraph all speak of its `used` posts."""

    labelled: LabelledFile
    posts: Posts
    targets: Grouping | None  # if they are in a column
    evidence: Evidence | None
    used: Integers  # places among the posts, in order

    @property
    def has_rival_targets(self) -> bool:
        return self.targets is not None and 1 < len(self.targets.values) <= MOST_RIVAL_TARGETS

    @cached_property
    def checked_rows(self) -> Integers:
        """The places in the sheet of the used posts."""
        at = self.evidence.checked.at if self.evidence else self.used[:0]
        return np.flatnonzero(np.isin(at, self.used))

    @cached_property
    def quality(self) -> Quality | None:
        """The model's scores. None if it might be its memory that was scored."""
        evidence, rows = self.evidence, self.checked_rows
        if evidence and len(rows) > 1 and evidence.doubt in (None, Doubt.SAW_OTHERS):
            return quality_of(self.posts.labels, evidence.checked, rows)
        return None

    @property
    def unlabelled(self) -> int:
        return int((self.posts.labels[self.used] == NO_LABEL).sum())

    @cached_property
    def repeats(self) -> str:
        """A sentence on the rows that repeat another's post, if any do."""
        copies = np.unique(self.posts.hashes[self.used], return_counts=True)[1]
        if copies.max() == 1:
            return ""
        return (
            f"Of the {len(self.used):,} rows, {len(self.used) - len(copies):,} repeat another's "
            f"post, leaving {len(copies):,} distinct. The commonest comes {copies.max():,} times, "
            "and every copy counts."
        )

    def caveats(self) -> list[str]:
        """The notes that a program's user must see too."""
        caveats, evidence = [], self.evidence
        if not evidence:
            caveats.append(
                "UNCORRECTED: these counts carry the model's bias, which can be tens of points. To "
                "correct them, fill in a sheet from stance sample and pass it as --checked."
            )
        if evidence and (found := evidence.doubt):
            caveats.append(f"{found.value}. The estimate rests on people's labels alone.")
        if self.posts.edited_rows:
            caveats.append(
                f"Rows whose {self.labelled.stance_column} was edited, counted as the model "
                f"labelled them: {self.posts.edited_rows:,}. People's labels count only in a sheet."
            )
        if evidence and evidence.blank_rows:
            caveats.append(
                f"The last {evidence.blank_rows:,} rows of the draw have no stance. Those before "
                "them were used."
            )
        caveats += evidence.answers.copies if evidence else []
        return [*caveats, *filter(None, [self.repeats])]

    def notes(self) -> list[str]:
        notes = self.caveats()
        if left_out := self.labelled.table.row_count - len(self.posts):
            notes.append(f"Rows with no post or no target, left out of everything: {left_out:,}.")
        if self.unlabelled:
            note = (
                f"Rows with a post but no label, left out of the naive count: {self.unlabelled:,}."
            )
            if self.evidence:
                note += " The estimates cover them, through those that were checked."
            notes.append(note)
        if self.evidence:
            notes.append(self.evidence.answers.columns_read)
        return notes


def target_split(labelled: LabelledFile) -> Split | None:
    column = labelled.layout.target_column
    return splits_named([column], labelled.table)[0] if column else None


def read_study(
    labelled: LabelledFile, answers: Codings | None, fields: Sequence[str], order: DateOrder | None
) -> CheckedFile:
    target = target_split(labelled)
    strata = remaining_splits(draw_of(answers), labelled.table) if answers else []
    wanted = [*fields, *(each.field for each in (target, *strata) if each)]
    posts = read_posts(labelled, wanted, answers.lines if answers else ())
    evidence = None
    if answers:
        checked, draw, blank = check_sheets(labelled, posts, answers, order)
        found = doubt(
            labelled.seen,
            rows=len(posts),
            checked=len(checked),
            seen_rows=int(posts.is_seen.sum()),
            seen_checked=int(posts.is_seen[checked.at].sum()),
        )
        evidence = Evidence(answers, checked, draw, blank, found)
    targets = target and grouping(posts, target, None)
    return CheckedFile(labelled, posts, targets, evidence, np.arange(len(posts)))
