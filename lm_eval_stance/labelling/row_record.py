"""What the side file keeps of the rows, so that editing or resaving the table moves no estimate."""

import hashlib
import re
import zlib
from base64 import b64decode, b64encode

from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.tables.posts.non_posts import is_empty

# One letter a row.
NO_POST = "x"
LETTERS: dict[Stance | None, str] = {"agree": "a", "disagree": "d", "neutral": "n", None: "-"}


class PostsHash:
    """Part of a sheet's draw code, so a change here needs a new version of that."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, number: int, post: Post) -> None:
        if not is_empty(post.text) and not is_empty(post.target):
            self._digest.update(f"{number} {gist(post.text)} {gist(post.target)}\n".encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()[:10]


def gist(text: str) -> str:
    """Letters and digits, which no format changes."""
    return re.sub(r"[\W_]+", "", text.casefold())


def packed(letters: bytes | bytearray, posts_hash: PostsHash) -> dict[str, str]:
    return {"posts_hash": str(posts_hash), "labels": b64encode(zlib.compress(letters)).decode()}


def unpacked_letters(packed_labels: str) -> str:
    return zlib.decompress(b64decode(packed_labels)).decode()
