"""The posts that a model has seen, kept as hashes so that a record holds no post."""

import hashlib
from collections.abc import Iterable
from json.encoder import encode_basestring_ascii
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer

from lm_eval_stance.core.post_text import post_key, version_1_keys

_Hashes = Annotated[frozenset[str], PlainSerializer(sorted)]


def post_hashes(texts: Iterable[str]) -> frozenset[str]:
    """A short hash of each post.

    These are stored, so a change to `post_key` needs a new format version.
    """
    return frozenset(_hash(post_key(text)) for text in texts)


def _hash(key: str) -> str:
    """The start of its `content_hash`, which is several times as quick by hand."""
    return hashlib.sha256(encode_basestring_ascii(key).encode()).hexdigest()[:16]


class SeenPosts(BaseModel):
    """A set of posts, which answers whether it holds a text."""

    model_config = ConfigDict(frozen=True)

    hashes: _Hashes = frozenset()
    version_1_hashes: _Hashes = frozenset()
    complete: bool = True  # if not, it may have seen any other post too

    def __contains__(self, text: str) -> bool:
        if self.hashes and _hash(post_key(text)) in self.hashes:
            return True
        old = self.version_1_hashes
        return bool(old) and any(_hash(key) in old for key in version_1_keys(text))

    def __or__(self, other: "SeenPosts") -> "SeenPosts":
        return SeenPosts(
            hashes=self.hashes | other.hashes,
            version_1_hashes=self.version_1_hashes | other.version_1_hashes,
            complete=self.complete and other.complete,
        )


NONE_SEEN = SeenPosts()
UNKNOWN_SEEN = SeenPosts(complete=False)
