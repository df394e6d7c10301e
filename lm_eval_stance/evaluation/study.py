"""A study file: a user's own datasets and schemes."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.settings_files import Name, Settings, read_yaml, validated
from lm_eval_stance.core.stances import STANCES, TWO_STANCES
from lm_eval_stance.datasets.catalog import CUSTOM, DATASETS
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.gold_file import GoldFile, demonstration_ids
from lm_eval_stance.datasets.quick import QUICK, QUICK_PARTS
from lm_eval_stance.datasets.splits import training_split
from lm_eval_stance.prompts.wording import (
    DEFAULT_WORDING,
    SCHEMES,
    Wording,
    WordingChanges,
    changed_wording,
    load_wording,
)
from lm_eval_stance.tables.settings import TableSettings

STUDY = "study"
# These name groups, kinds of model, or columns that `stance label` adds.
_RESERVED = {CUSTOM, QUICK, STUDY, "ll", "open", "multilingual", "nli", "classifier", "baseline"}
_RESERVED |= {"file", "word", "status", "row", "agreement", *DATASETS, *QUICK_PARTS}


def _lowered(value: object) -> object:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    return [str(name).lower() for name in names] if isinstance(names, list) else names


class OwnDataset(Settings):
    """A dataset that a study file defines."""

    file: Path
    train: Path | None = None  # for demonstrations, baselines and training
    stances: Annotated[list[str] | None, BeforeValidator(_lowered)] = None  # by default, the file's
    text_column: str | None = None
    label_column: str | None = None
    target: str | None = None
    target_column: str | None = None
    context_column: str | None = None
    label_map: str | dict[Any, str] | None = None
    words: str | None = None
    target_field: str | None = None
    sheet: str | None = None
    encoding: str | None = None


class StudyFile(WordingChanges):
    """A user's own datasets and wording."""

    format_version: Literal[1] = 1
    datasets: dict[Name, OwnDataset] = {}


class Study:
    """A dataset's file is read when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        file = validated(StudyFile, read_yaml(self.path), self.path)
        self._datasets, self.dataset_names = file.datasets, list(file.datasets)
        self.dataset = cache(self._read)
        with explained(f"Cannot use {self.path}"):
            self.wording = changed_wording(file)
            for part, names in (("datasets", file.datasets), ("schemes", self.wording.own_schemes)):
                taken = {*_RESERVED, *SCHEMES, *(file.datasets if part == "schemes" else ())}
                if clashes := [name for name in names if name in taken or name.endswith("_ll")]:
                    raise ValueError(f"{part}.{clashes[0]} has a name that is taken")

    def _read(self, name: str, *, scored: bool = True) -> Dataset:
        try:
            return self._dataset(name, self._datasets[name], scored=scored)
        except StanceError as error:
            raise StanceError(f"Cannot use {self.path}: datasets.{name}: {error}") from error

    def _dataset(self, name: str, own: OwnDataset, *, scored: bool) -> Dataset:
        def gold(file: Path) -> GoldFile:
            path = self.path.parent / file.expanduser()
            return GoldFile(path, TableSettings.among(own.model_dump()), option="{}")

        dataset = gold(own.file).dataset(name, scored=scored, sets_aside=not own.train)
        rows = list(dataset.read(()))
        if own.train:
            read, seen = gold(own.train).read()
            train = [replace(row, id=f"train:{row.id}") for row in read]
            dataset = replace(dataset, read_train=lambda _: train, labeller_saw=seen)
            if not (offered := training_split(dataset)):
                raise StanceError(f"Every post of {own.train} is also in {own.file}.")
            dataset = replace(dataset, demonstration_ids=demonstration_ids(offered))
            rows += train
        found = {row.label for row in rows}
        stances = set(own.stances or (STANCES if "neutral" in found else TWO_STANCES))
        if stances not in (set(STANCES), set(TWO_STANCES)):
            raise StanceError("stances must be [agree, disagree] or [agree, disagree, neutral].")
        if not found <= stances:
            raise StanceError("It has neutral rows. List that stance, or map the label to skip.")
        return replace(dataset, stances=STANCES if "neutral" in stances else TWO_STANCES)


def study_and_wording(study_file: object, wording_file: object) -> tuple[Study | None, Wording]:
    """Loads the study and the wording from the paths that a user gave, if any."""
    if study_file and wording_file:
        raise StanceError("A study has its own wording. Move the wording file's lines into it.")
    if study_file:
        study = Study(Path(str(study_file)))
        return study, study.wording
    return None, load_wording(Path(str(wording_file or DEFAULT_WORDING)))
