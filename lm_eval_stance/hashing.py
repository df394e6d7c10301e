"""The hash by which stored files know data, wording and posts."""

import hashlib
import json


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
