"""The record that `stance label` leaves beside its table, and how one of any release is read."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.table import side_file

FORMAT_VERSION = 5  # which added copies, a file's earlier states, two classes and a second model


class _Open(BaseModel):
    """Keeps the keys that no code reads, which are there for a person."""

    model_config = ConfigDict(extra="allow")


class AdapterNote(_Open):
    """An adapter that the model had."""

    name: str


class SheetLearnt(_Open):
    """How the model learnt from a sheet."""

    rows: int
    folds: int
    learner: str
    posts: list[str]  # their hashes


class OtherModel(_Open):
    """The model that labelled the posts which the first could not read."""

    model: str
    revision: str | None
    rows: int


class InputNote(_Open):
    """The file that was labelled."""

    sha256: str


class PackedRows(_Open):
    """Each row, by its number. `labelling.row_record` packs and unpacks them."""

    posts_hash: str
    labels: str  # a letter a row
    copies: str | None = None  # how far back the first row with the same post is


class SideRecord(_Open):
    """How a table was labelled. A field has a default if an earlier release lacked it."""

    format_version: int
    date: str
    versions: dict[str, str]
    model: str
    model_args: dict[str, JsonValue] = {}
    served_as: str | None = None
    revision: str | None = None
    other_model: OtherModel | None = None
    adapters: list[AdapterNote]
    schemes: list[str]
    words: str | None = None
    offered: tuple[Stance, ...] = STANCES
    target_field: str = "entity"
    demonstrations_hash: str | None = None
    label_map: dict[str, str] | None = None
    request_settings: dict[str, JsonValue] | None = None
    layout: dict[str, str | None]
    targets: list[str] | None = None  # if each post has several
    codebook: str | None = None
    learning: SheetLearnt | None = None
    wording: str = "default"
    gen_kwargs: dict[str, JsonValue] = {}
    calibrated: bool
    input: InputNote | None = None  # the file that was labelled
    stance_column: str
    statuses: Counter[str]
    stances: Counter[str]
    usage: Usage | None = None
    seen_posts: SeenPosts  # hashes of those seen in training or as demonstrations
    rows: PackedRows | None = None  # version 1 has its labels only in the table
    earlier: list[PackedRows] = []  # before each time that the file changed

    @cached_property
    def settings(self) -> TableSettings:
        """Where the labelled table has its posts."""
        return TableSettings.among(self.layout)

    @property
    def labeller_saw(self) -> SeenPosts:
        """Every post that shaped the labels, and so anything that learns from them."""
        learnt = self.learning.posts if self.learning else ()
        return self.seen_posts | SeenPosts(hashes=frozenset(learnt))

    def stored(self) -> dict[str, JsonValue]:
        """The record as the side file and a frame's `attrs` hold it."""
        return self.model_dump(mode="json", exclude_unset=True) | {
            "seen_posts": self.seen_posts.model_dump()
        }


def upgraded(stored: Mapping[str, object], where: object) -> SideRecord:
    """A stored record of any version, as today's type."""
    with explained(f"Cannot read {where}"):
        if int(str(stored["format_version"])) > FORMAT_VERSION:
            raise StanceError(f"A later release wrote {where}. Upgrade lm_eval_stance.")
        if stored["format_version"] == 1:  # which says only whether the model had seen any posts
            has_seen = stored["adapters"] or stored["demonstrations_hash"]
            stored = {**stored, "seen_posts": UNKNOWN_SEEN if has_seen else NONE_SEEN}
        return SideRecord.model_validate(stored)


def read_side_file(path: Path) -> SideRecord | None:
    """How `stance label` made a file, or None if nothing says that it did."""
    side = side_file(path)
    if not side.exists():
        return None
    with explained(f"Cannot read {side}"):
        return upgraded(json.loads(side.read_bytes()), side)
