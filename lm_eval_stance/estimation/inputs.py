"""What a user gives `shares` or `regress`, and how that is read into one table of arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.evidence import Evidence
from lm_eval_stance.estimation.given_columns import (
    EQUAL,
    chance_fields,
    check_is_random,
    read_model,
    read_people,
)
from lm_eval_stance.estimation.posts import ModelLabels, Posts, read_posts
from lm_eval_stance.estimation.sheets.chances import check_sheets, draw_of
from lm_eval_stance.estimation.sheets.classes import ClassReader
from lm_eval_stance.estimation.sheets.codings import Codings
from lm_eval_stance.estimation.sheets.strata import remaining_fields
from lm_eval_stance.estimation.variables.dates import DateOrder
from lm_eval_stance.estimation.variables.groups import Split, splits_named
from lm_eval_stance.labelling.labelled_file import LabelledFile
from lm_eval_stance.tables.cells import name_key
from lm_eval_stance.tables.table import Columns


@dataclass(frozen=True)
class Inputs:
    """A table, where its labels are, and which posts count. `shares` describes the options."""

    table: Columns
    labelled: Sequence[LabelledFile] = ()  # the first is the table, if we labelled that
    answers: Codings | None = None
    predicted: Sequence[str] = ()
    human: str | None = None
    chance: str | None = None
    label_map: str = ""
    target_column: str | None = None
    where: str | None = None
    ignore: Sequence[str] = ()
    weight: str | None = None
    unit: str | None = None
    dates: DateOrder | None = None
    id_column: str | None = None

    def __post_init__(self) -> None:
        if self.human and self.answers:
            raise StanceError("Give people's labels as --checked or as --human, not both.")
        if self.answers and not self.labelled:
            raise StanceError(
                "--checked takes the sheet of a file that stance label wrote, and "
                f"{self.table.name} has no record of that. Put people's labels in a column, and "
                "give it as --human."
            )
        if self.human and not self.chance:
            raise StanceError(
                f"Say how the coded rows were drawn: --chance {EQUAL} for a simple random sample, "
                "or a column of each row's chance. Rows that were picked by hand correct nothing."
            )
        if self.chance and not self.human:
            raise StanceError("--chance goes with --human. A sheet says its own chances.")
        if self.human and name_key(self.human) in map(name_key, self._model_columns):
            raise StanceError(f"{self.human} holds a model's labels, so it cannot be --human.")

    @property
    def ours(self) -> LabelledFile | None:
        return self.labelled[0] if self.labelled else None

    @cached_property
    def target(self) -> Split | None:
        """The column of targets, if there is one."""
        column = self.target_column or (self.ours and self.ours.layout.target_column)
        return splits_named([column], self.table)[0] if column else None

    @property
    def _model_columns(self) -> list[str]:
        return [*self.predicted, *(each.stance_column for each in self.labelled[:1])]

    def is_answer(self, name: str) -> bool:
        """Whether a column holds labels, which must not be taken for facts about the posts."""
        stem = re.sub(r" (word|p (dis)?agree|p neutral)$", "", name_key(name))
        return stem in map(name_key, [*self._model_columns, *filter(None, [self.human])])

    def read(self, fields: Sequence[str]) -> tuple[Posts, Evidence | None]:
        """Every post with these fields and each model's labels, and what people said of some."""
        table, ours, answers = self.table, self.ours, self.answers
        recorded = name_key(ours.stance_column) if ours else None
        others = [name for name in self.predicted if name_key(name) != recorded]
        wanted = [*fields, *others, *filter(None, [self.human]), *chance_fields(table, self.chance)]
        wanted += remaining_fields(draw_of(answers), table) if answers else []
        posts, probabilities = read_posts(
            table, ours, wanted, answers.lines if answers else (), others
        )

        evidence = None
        if ours and answers:
            evidence = check_sheets(ours, posts, answers, self.dates)
        elif self.human and self.chance:
            evidence = read_people(posts, self.human, self.chance, self._reader())
        models = posts.models if len(others) < len(self.predicted) or not others else []
        models += [self._aligned(each, posts) for each in self.labelled[1:]]
        stems = [PurePath(each.name).stem for each in models]
        if len(set(stems)) == len(stems):
            models = [replace(each, name=stem) for each, stem in zip(models, stems, strict=True)]
        classes = evidence.classes if evidence else None
        models += [
            read_model(posts.fields[name], name, probabilities[name], self._reader(), classes)
            for name in others
        ]
        if evidence and self.human:
            for model in models:
                check_is_random(model, evidence.checked)
        if len({each.name for each in models}) < len(models):
            raise StanceError("One model's labels are given twice.")
        return replace(posts, models=models), evidence

    def _reader(self) -> ClassReader:
        return ClassReader(self.label_map, self.ignore)

    def _aligned(self, other: LabelledFile, posts: Posts) -> ModelLabels:
        first, (own, _) = self.labelled[0], read_posts(other.table, other)
        hashes = [each.record.rows and each.record.rows.posts_hash for each in (first, other)]
        is_same = (hashes[0] and hashes[0] == hashes[1]) or first.posts_hash == other.posts_hash
        if not is_same or not np.isin(posts.numbers, own.numbers).all():
            raise StanceError(
                f"{other.name} does not hold the posts of {first.name}. Label one file toward the "
                "same targets with each model."
            )
        return own.models[0].only(np.searchsorted(own.numbers, posts.numbers))
