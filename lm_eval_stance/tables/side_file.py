"""Reads the record that `stance label` leaves beside its table."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.seen import NONE_SEEN, UNKNOWN_SEEN, SeenPosts
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.table import side_file

FORMAT_VERSION = 4  # which added several targets, the codebook and learning from a sheet


def read_side_file(path: Path) -> dict[str, Any] | None:
    """How `stance label` made a file, or None if nothing says that it did."""
    side = side_file(path)
    if not side.exists():
        return None
    with explained(f"Cannot read {side}"):
        record = json.loads(side.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise StanceError(f"A later release wrote {side}. Upgrade lm_eval_stance.")
        TableSettings(**record["layout"])
        labeller_saw(record)
    return dict(record)


def labeller_saw(record: Mapping[str, Any]) -> SeenPosts:
    """Every post that shaped a file's labels, and so anything that learns from them."""
    learning = record.get("learning") or {}
    return seen_by_every_fold(record) | SeenPosts(hashes=frozenset(learning.get("posts", ())))


def seen_by_every_fold(record: Mapping[str, Any]) -> SeenPosts:
    """The posts that the labeller saw in training or as demonstrations, whatever the fold.

    Version 1 says only whether there were any.
    """
    if record["format_version"] > 1:
        return SeenPosts.model_validate(record["seen_posts"])
    return UNKNOWN_SEEN if record["adapters"] or record["demonstrations_hash"] else NONE_SEEN
