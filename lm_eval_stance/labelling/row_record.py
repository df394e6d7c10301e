"""What the side file keeps of the rows, so that editing or resaving the table moves no estimate."""

import hashlib
import re
import zlib
from array import array
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import TYPE_CHECKING

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.tables.posts.non_posts import is_empty
from lm_eval_stance.tables.side_file import PackedRows

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# One letter a row. It is a capital if the record's other model gave it. A number whose row has
# left the file is no post.
NO_POST = "x"
LETTERS: dict[Stance | None, str] = {"agree": "a", "disagree": "d", "neutral": "n", None: "-"}
_target_key = lru_cache(256)(post_key)
_NOT_LETTERS = re.compile(r"[\W_]+")
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())


class PostsHash:
    """Tells one file's posts from another's. A sheet's code has it, so it must never change."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, number: int, post: Post) -> None:
        if not is_empty(post.text) and not is_empty(post.target):
            self._digest.update(f"{number} {gist(post.text)} {gist(post.target)}\n".encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()[:10]


def gist(text: str) -> str:
    """A text's letters and digits, which no format changes."""
    if text.isascii():  # most posts, and several times as fast
        return text.encode().translate(None, _ASCII_SIGNS).decode().lower()
    return _NOT_LETTERS.sub("", text.casefold())


class RowRecorder:
    """Notes each row as it is written."""

    def __init__(self, earlier_copies: bytes = b"") -> None:
        self._earlier = earlier_copies
        self._numbers, self._posts, self._letters = array("q"), array("q"), bytearray()
        self._hash = PostsHash()

    def add(self, number: int, post: Post, letter: str) -> None:
        self._numbers.append(number)
        self._posts.append(copy_hash(post))
        self._letters.append(ord(letter))
        self._hash.add(number, post)

    def packed(self) -> PackedRows:
        import numpy as np

        numbers = np.array(self._numbers, np.int64)
        letters = np.full(numbers.max(initial=0), ord(NO_POST), np.uint8)
        letters[numbers - 1] = self._letters
        # A post goes by its first copy's number even once that row has left the file.
        earlier = np.frombuffer(self._earlier, "<u4")
        back = np.pad(earlier, (0, max(len(letters) - len(earlier), 0)))
        firsts = first_copies(numbers, np.array(self._posts, np.int64))
        back[numbers - 1] = numbers - firsts + back[firsts - 1]
        labels, copies = (
            b64encode(zlib.compress(each.tobytes())).decode() for each in (letters, back)
        )
        return PackedRows(posts_hash=str(self._hash), labels=labels, copies=copies)


def copy_hash(post: Post) -> int:
    """Equal for a post's copies, which may differ in their links, case or spacing."""
    return hash(
        (post_key(post.text), _target_key(post.target), post.context and post_key(post.context))
    )


def first_copies(numbers: "NDArray[np.int64]", posts: "NDArray[np.int64]") -> "NDArray[np.int64]":
    """For each row, the lowest number of a row with its post. `posts` are their hashes."""
    import numpy as np

    distinct, codes = np.unique(posts, return_inverse=True)
    firsts = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(firsts, codes, numbers)
    return firsts[codes]


def unpacked(packed: str) -> bytes:
    """The labels or the copies of `PackedRows`."""
    return zlib.decompress(b64decode(packed))
