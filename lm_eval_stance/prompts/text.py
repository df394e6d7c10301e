"""Makes free text safe to show to a model."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from html.entities import html5

# `html.unescape` alone also decodes names with no semicolon, such as the "&copy" in a URL's query.
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|(\w{1,32}));")
# What SentencePiece drops before it looks for tokens.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")


def tidy(text: str) -> str:
    """Decode HTML entities and fold white space, so that a post is one line."""
    return " ".join(unescaped(text).split())


def unescaped(text: str) -> str:
    """The text with HTML's entities spelt as their characters."""

    def decode(entity: re.Match[str]) -> str:
        known = entity[1] is None or f"{entity[1]};" in html5
        return html.unescape(entity[0]) if known else entity[0]

    return _ENTITY.sub(decode, text)


def defuser(special_tokens: Iterable[str]) -> Callable[[str], str]:
    """A function that breaks each special token with a space: `</s>` becomes `< /s>`."""
    tokens = [token for token in special_tokens if len(token.strip()) > 1]
    if not tokens:
        return lambda text: text
    # Consuming one character at a time also catches tokens that overlap.
    token_start = re.compile(rf"(?={'|'.join(map(re.escape, tokens))})(.)", re.DOTALL)

    def defuse(text: str) -> str:
        # A tokenizer's own normalisation can turn a full-width spelling into the real token.
        normalised = unicodedata.normalize("NFKC", _CONTROL.sub("", text))
        if normalised != text and token_start.search(normalised):
            text = normalised
        return token_start.sub(r"\1 ", text)

    return defuse
