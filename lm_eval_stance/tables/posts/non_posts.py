"""Rows of an export that are not posts, and so have no stance."""

import html
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import PARENT, Post
from lm_eval_stance.tables.cells import Cells, as_text
from lm_eval_stance.tables.posts import platforms

EMPTY_POST, NOT_A_POST, NO_TARGET, NO_PARENT = "empty post", "not a post", "no target", "no parent"

# What R, pandas, SQL, Stata, SPSS, Qualtrics and spreadsheets write for a missing value.
_MISSING_MARKS = {
    *("na", "n/a", "<na>", "nan", "nat", "none", "null", "undefined", "\\n", ".", "-", "-99"),
    *("#n/a", "#name?", "#null!", "#ref!", "#value!", "#error!"),
}
_NOTICE = re.compile("|".join(platforms.NOTICES))
_LONGEST_NOTICE = 400
_MARKDOWN_LINK = re.compile(r"!\[(?:gif|img)\]\([^)]*\)")  # Reddit's pictures


def what_is_missing(post: Post) -> str | None:
    """Why a row has no stance for a model or a person to find, if it has none."""
    if is_empty(post.text):
        return EMPTY_POST
    if is_placeholder(post.text) or _is_only_links(post.text):
        return NOT_A_POST
    if post.target == PARENT and not post.context:
        return NO_PARENT
    return NO_TARGET if _is_no_target(post.target) else None


@lru_cache(maxsize=256)
def _is_no_target(target: str) -> bool:
    return is_empty(target) or is_placeholder(target)


def is_empty(text: str) -> bool:
    """Whether a text has nothing that would show."""
    if text[:1].isalnum():  # most posts, so first for speed
        return False
    shown = html.unescape(text) if len(text) < 100 else text
    return all(each.isspace() or unicodedata.category(each) in ("Cc", "Cf") for each in shown)


def is_placeholder(text: str) -> bool:
    """Whether it is a missing-value mark, a takedown notice or stands for an attachment."""
    if len(text) > _LONGEST_NOTICE:
        return False
    plain = text.strip().lstrip(platforms.CHAT_NOTICE_MARK).casefold()
    if plain in _MISSING_MARKS:
        return True
    if not _NOTICE.match(plain):
        return False
    plain = LINK.sub("", plain).rstrip(". ").removesuffix("learn more").rstrip(". ")
    return _NOTICE.fullmatch(plain) is not None


def _is_only_links(text: str) -> bool:
    if text[0].isalnum() and not LINK.match(text):
        return False
    rest, links = LINK.subn("", _MARKDOWN_LINK.sub("http://picture", text))
    return links > 0 and is_empty(re.sub(r"&lt;|[\[(<,;|]", "", rest))


def extra_header_rows(columns: Sequence[Any], top: Sequence[Cells]) -> int:
    """Qualtrics puts each question's text under the header, and in CSV its ids under that."""
    for count, row in enumerate(top[:2], 1):
        if any(as_text(cell).startswith('{"ImportId":') for cell in row):
            return count
    described = {"StartDate": "Start Date", "ResponseId": "Response ID"}.items()
    return int(any(pair in described for row in top[:1] for pair in zip(columns, row, strict=True)))
