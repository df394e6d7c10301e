"""A table's posts with their labels and checked rows: all that an estimate is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.stances import STANCES, TWO_STANCES
from lm_eval_stance.estimation.evidence import Doubt, Evidence, FromSheets, check_is_blind, doubt
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.posts import ModelLabels, Posts, renumbered
from lm_eval_stance.estimation.sheets.classes import USUAL_CLASSES, ClassReader
from lm_eval_stance.estimation.stats.checked import NO_LABEL, Checked, Floats, Integers
from lm_eval_stance.estimation.stats.quality import Quality, quality_of
from lm_eval_stance.estimation.variables.conditions import Condition
from lm_eval_stance.estimation.variables.counting import Counting
from lm_eval_stance.estimation.variables.groups import Grouping, grouping
from lm_eval_stance.tables.cells import listed

# Support for rivals does not add up to a share of anything. Past this many, targets are topics.
MOST_RIVAL_TARGETS = 20


@dataclass(frozen=True)
class CheckedFile:
    """The tables, the notes and the methods paragraph all speak of its posts."""

    inputs: Inputs
    posts: Posts
    variables: Sequence[str]  # the fields that the estimate depends on
    classes: Sequence[str]  # those that count, and then the ignored ones
    kept: int  # how many count
    checked: Checked | None
    sheets: FromSheets | None
    non_posts: int
    filtered: int = 0  # posts that `where` left out

    def only(self, at: Integers) -> "CheckedFile":
        """The posts at these places."""
        if len(at) == len(self.posts):
            return self
        checked = self.checked
        if checked is not None:
            # How many of a stratum's rows fall among them is left to chance.
            checked = checked.part(at)
            checked = replace(checked, strata=0 * checked.strata, part_of=None)
        return replace(self, posts=self.posts.only(at), checked=checked)

    @cached_property
    def targets(self) -> Grouping | None:
        return self.inputs.target and grouping(self.posts, self.inputs.target, None)

    @property
    def has_rival_targets(self) -> bool:
        return self.targets is not None and 1 < len(self.targets.values) <= MOST_RIVAL_TARGETS

    @cached_property
    def counting(self) -> Counting:
        return Counting.of(self.posts, self.inputs.weight, self.inputs.unit)

    @property
    def coded_rows(self) -> int:
        """How many rows people labelled, of those that serve these posts."""
        return len(self.checked.firsts) if self.checked else 0

    @cached_property
    def doubts(self) -> dict[str, Doubt]:
        """For each model whose labels cannot be corrected, why."""
        found = {
            each.name: self.checked and doubt(each, self.checked) for each in self.posts.models
        }
        return {name: each for name, each in found.items() if each}

    def said_by(self, models: Sequence[ModelLabels]) -> list[Floats]:
        """All that these models said, less any that is in doubt."""
        return [each for model in models if model.name not in self.doubts for each in model.said]

    @property
    def is_corrected(self) -> bool:
        """Whether any model helps, so that the estimate rests on more than people's labels."""
        return len(self.doubts) < len(self.posts.models)

    def quality(self, model: ModelLabels, at: Integers | None = None) -> Quality | None:
        """A model's scores, on all posts or some. None if it might be its memory that is scored."""
        if not self.checked or self.doubts.get(model.name) not in (None, Doubt.SAW_OTHERS):
            return None
        is_scored = np.isin(self.classes, STANCES) | np.isin(range(len(self.classes)), model.labels)
        if at is None:
            return quality_of(model.labels, self.checked, is_scored, self.kept)
        return quality_of(model.labels[at], self.checked.part(at), is_scored, self.kept)

    @property
    def unlabelled(self) -> int:
        return sum(int((each.labels == NO_LABEL).sum()) for each in self.posts.models[:1])

    @cached_property
    def repeats(self) -> str:
        """A sentence on the rows that repeat another's post, if any do."""
        copies, rows = np.unique(self.posts.copies, return_counts=True)[1], len(self.posts)
        if copies.max() == 1:
            return ""
        return (
            f"Of the {rows:,} rows, {rows - len(copies):,} repeat another's post, leaving "
            f"{len(copies):,} distinct. The commonest comes {copies.max():,} times, and every copy "
            "counts."
        )

    def caveats(self) -> list[str]:
        """The notes that a program's user must see too."""
        caveats, models = [], self.posts.models
        if not self.checked:
            caveats.append(
                "UNCORRECTED: these counts carry the model's bias, which can be tens of points. To "
                "correct them, fill in a sheet from stance sample and pass it as --checked."
            )
        elif self.inputs.human and self.checked.is_census:
            caveats.append(
                "Every row is coded, so the shares are exact for this table. If it is only your "
                "sample, add the rows that were not drawn."
            )
        for name, found in self.doubts.items():
            result = (
                "Its labels are not used."
                if self.is_corrected
                else "The estimate rests on people's labels alone."
            )
            caveats.append(f"{name}: " * (len(models) > 1) + f"{found.value}. {result}")
        for model in (each for each in models if each.record and each.edited_rows):
            column = model.record and model.record.stance_column
            caveats.append(
                f"{model.name}: "
                * (len(models) > 1)
                + f"Rows whose {column} was edited, counted as the model labelled them: "
                f"{model.edited_rows:,}. People's labels count only in a sheet."
            )
        own = [each for each in self.classes[: self.kept] if each not in STANCES]
        if own and len(own) < self.kept:
            caveats.append(
                f"Classes that are no stance, and count as ones of their own: {listed(own)}. To "
                "leave one out give --ignore, and to make it a stance, --label-map."
            )
        if self.sheets and self.sheets.blank_rows:
            caveats.append(
                f"The last {self.sheets.blank_rows:,} rows of the draw have no stance. Those "
                "before them were used."
            )
        caveats += self.sheets.answers.copies if self.sheets else []
        return [*map(printable, caveats), *filter(None, [self.repeats])]

    def notes(self) -> list[str]:
        """All that the output says of the posts and the sheets."""
        notes, checked = self.caveats(), self.checked
        if self.non_posts:
            notes.append(
                f"Rows with no post or no target, left out of everything: {self.non_posts:,}."
            )
        if self.filtered:
            notes.append(f"Posts that --where left out: {self.filtered:,}.")
        if self.unlabelled:
            note = (
                f"Rows with a post but no label, left out of the naive count: {self.unlabelled:,}."
            )
            notes.append(
                note + " The estimates cover them, through those that were checked." * bool(checked)
            )
        if checked and self.inputs.ignore:
            share = np.average(checked.classes >= self.kept, weights=checked.weights)
            ignored = printable(" or ".join(self.classes[self.kept :]))
            notes.append(f"Posts that people would call {ignored}, left out: about {share:.0%}.")
        if self.sheets:
            notes.append(self.sheets.answers.columns_read)
        return notes


def read_checked_file(inputs: Inputs, fields: Sequence[str]) -> CheckedFile:
    """Reads the posts that `where` keeps, with these fields."""
    condition = Condition(inputs.where, inputs.table) if inputs.where else None
    chosen_by = [
        *(condition.fields if condition else ()),
        *filter(None, [inputs.weight, inputs.unit]),
    ]
    for name in filter(inputs.is_answer, chosen_by):
        raise StanceError(
            f"{name} holds labels, so it cannot choose or weight the posts. To leave out a class "
            "as people judge it, give --ignore."
        )
    variables = list(dict.fromkeys([*fields, *([inputs.target.field] if inputs.target else ())]))
    variables += [name for name in (inputs.weight, inputs.unit) if name and name not in variables]
    posts, evidence = inputs.read([*variables, *chosen_by, *filter(None, [inputs.id_column])])
    checked, sheets = (evidence.checked, evidence.sheets) if evidence else (None, None)
    found = CheckedFile(
        inputs, posts, variables, (), 0, checked, sheets, inputs.table.row_count - len(posts)
    )
    if condition:
        is_kept = condition.holds(posts, inputs.dates)
        whole, found = (
            found,
            replace(found.only(np.flatnonzero(is_kept)), filtered=int((~is_kept).sum())),
        )
        if checked:
            lost = whole.coded_rows - found.coded_rows
            check_is_blind(
                found.filtered, lost, 1 / checked.weights.min(), "that --where leaves out"
            )
            if not found.checked:
                raise StanceError(
                    f"No checked row has {inputs.where}. Check some with stance sample --extend."
                )
    if found.checked and (uncovered := int(np.isinf(found.checked.post_weights).sum())):
        raise StanceError(
            f"{uncovered:,} posts of {inputs.table.name} "
            + (
                f"came after {sheets.answers.name} was drawn. Draw from them with stance sample "
                "--extend"
                if sheets
                else "had no chance of being drawn. Code a random sample of them"
            )
            + ", or leave them out with --where."
        )
    return _with_classes(found, evidence)


def _with_classes(found: CheckedFile, evidence: Evidence | None) -> CheckedFile:
    """Numbers everyone's classes alike: the stances, then others, and last the ignored ones."""
    inputs, checked, models = found.inputs, found.checked, found.posts.models
    used = {each.classes[at] for each in models for at in np.unique(each.labels) if at != NO_LABEL}
    if checked and evidence:
        used |= {evidence.classes[at] for at in np.unique(checked.classes)}
    else:
        used |= {name for each in models if each.record for name in each.record.offered}
    if not used.isdisjoint(STANCES):
        used |= set(TWO_STANCES)
    ignored = set(map(ClassReader(inputs.label_map, inputs.ignore).read, inputs.ignore))
    known = {*used, *STANCES, *USUAL_CLASSES, *(evidence.classes if evidence else ())}
    classes = [each for each in STANCES if each in used] + sorted(used - set(STANCES))
    if not ignored <= known:
        raise StanceError(
            f"No row is {listed(inputs.ignore)}, so --ignore cannot take it. The classes are "
            f"{listed(classes)}."
        )
    if len(kept := [each for each in classes if each not in ignored]) < 2:
        raise StanceError(
            f"A share needs two classes, and there would be only {listed(kept) or 'none'}."
        )
    classes = kept + sorted(filter(None, ignored))
    if checked and evidence:
        checked = replace(checked, classes=renumbered(checked.classes, evidence.classes, classes))
    posts = replace(found.posts, models=[each.among(classes) for each in models])
    return replace(found, posts=posts, checked=checked, classes=classes, kept=len(kept))
