"""What the text of a post amounts to: its links, and whether it is the same post as another."""

import html
import re
import unicodedata

# Not `\S+`: Chinese, Japanese and Thai follow a link with no space.
LINK = re.compile(r"(?:https?://|\bwww\.|\bpic\.(?:twitter|x)\.com/)[!-~À-ɏ]+…?", re.IGNORECASE)

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
_CURLY = re.compile("[\u2018\u2019]")
_DOUBLE_CURLY = re.compile("[\u201c\u201d]")


def post_key(text: str) -> str:
    """A key that is equal for posts which differ only in links, case, spacing or an export's
    spelling."""
    decoded = html.unescape(html.unescape(text))  # some exports escape twice
    if decoded.isascii():  # most posts, so first for speed
        words = decoded.lower()
        has_link = "://" in words or "www." in words or "pic." in words
        return " ".join((LINK.sub(" ", words) if has_link else words).split()).lstrip("' ")
    words = unicodedata.normalize("NFKC", _INVISIBLE.sub("", LINK.sub(" ", decoded))).casefold()
    words = _DOUBLE_CURLY.sub('"', _CURLY.sub("'", words))
    return " ".join(words.split()).lstrip("' ")  # the apostrophe may be a guard against formulas


def version_1_keys(text: str) -> set[str]:
    """What a training record of version 1 may have hashed for this post, which kept entities."""
    decoded = html.unescape(text)
    spellings = {text, decoded, html.escape(decoded, quote=False), html.escape(decoded)}
    return {" ".join(re.sub(r"https?://\S+", "", each.casefold()).split()) for each in spellings}
