"""The hashes by which results identify their data and wording."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict

from lm_eval_stance.data.records import Row
from lm_eval_stance.prompts.wording import Wording


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def rows_hash(rows: Iterable[Row]) -> str:
    return content_hash([(r.id, r.text, r.target, r.context, r.label) for r in rows])


def wording_hash(wording: Wording) -> str:
    """Covers what the file says, so its comments and layout do not count."""
    return content_hash(asdict(wording))
