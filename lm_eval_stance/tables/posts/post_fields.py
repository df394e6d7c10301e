"""Gets a post's whole, plain text out of a record."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.tables.cells import ABSENT, TOP_ROWS, Cells, as_text, is_blank
from lm_eval_stance.tables.posts import platforms
from lm_eval_stance.tables.posts.fields import find_field, has_field, parsed, text_fields
from lm_eval_stance.tables.posts.non_posts import is_placeholder

# A lone "<p>" may be someone's subject, so it takes a closing tag or a line break.
_MARKUP = re.compile(r"<br\s*/?>|</(?:p|a|span|div|b|i|em|strong|li|blockquote)>", re.IGNORECASE)
_BLOCKS = ["br", "p", "div", "li", "tr", "h1", "h2", "h3", "h4"]
_TAGS = "|".join(
    [*_BLOCKS, "a|b|i|u|s|em|strong|span|blockquote|code|pre|ul|ol|hr|del|su[bp]|h[56]"]
)
_TAGS += "|table|thead|tbody|td|th|small|font|figure|figcaption|cite|q|wbr|strike|html|body"
# A "<" that opens no tag. One that is not a bare, known name must give an attribute a value.
_PLAIN_SIGN = re.compile(rf"(?i)<(?!/?(?:{_TAGS}) ?/?>|[a-z][\w-]*(?: [\w-]+)*\s+[\w:-]+=|!--)")
_ID = re.compile(r"t[13]_\w+|(?:at|https?)://\S+|[\w.+-]*\d[\w.+-]*", re.ASCII)


class PostField:
    """One part of a post: its `text`, `target` or `context`."""

    def __init__(self, columns: Sequence[Any], name: str, where: object, part: str) -> None:
        self.field, self._part = find_field(columns, name, where), part
        self._name, self._root, self._where = name, as_text(columns[self.field.at]), where
        end = next((e for e in platforms.FULL_TEXT if f".{name.lower()}".endswith(f".{e}")), "")
        fuller = (name[: -len(end)] + path for path in platforms.FULL_TEXT.get(end, ()))
        self._fuller = [
            find_field(columns, each, where) for each in fuller if has_field(columns, each)
        ]
        self._escaped = any(marker in columns for marker in platforms.ESCAPES_LINE_BREAKS)

    def text(self, cells: Cells) -> str | None:
        """The text that a row holds in this field, or None if it holds an object."""
        value = self.field(cells)
        for field in self._fuller:
            if isinstance(fuller := field(cells), str) and fuller:
                value = fuller
                break
        value = _joined(parsed(value))
        if isinstance(value, dict | list):
            return None
        text = as_text(value)
        if self._escaped:
            text = text.replace("\\n", "\n")
        if not text.isprintable():
            text = text.translate(platforms.LOST_BYTES)
        if self._part == "text" and ("@" in text or "<" in text):
            own, cuts = platforms.NOT_THE_AUTHORS.subn("", text)
            text = own.rstrip() if cuts else text
        return _without_markup(text) if "<" in text and _MARKUP.search(text) else text

    def check(self, rows: Callable[[], Iterable[Cells]]) -> None:
        """Refuses a field of objects, a context of ids, or a field that no record has."""
        top = list(islice((row for row in rows() if not is_blank(self.field(row))), TOP_ROWS))
        texts, option = list(map(self.text, top)), f"--{self._part}-column"
        if 2 * texts.count(None) > len(texts):
            inside = text_fields(self.field(top[texts.index(None)]), self._name)
            raise StanceError(
                f"{self._name!r} in {self._where} holds objects, not text. Give {option} one "
                f"of the text fields inside it: {inside}."
            )
        texts = [each for each in texts if each and not is_placeholder(each)]
        ids = [each for each in texts if each and _ID.fullmatch(each)]
        if self._part == "context" and 2 * len(ids) > len(texts):
            raise StanceError(
                f"{self._name!r} in {self._where} holds ids, such as {ids[0][:40]!r}. {option} "
                "takes the text of the post that each one replies to. For ids, give --id-column "
                "and --parent-column."
            )
        roots = (row[self.field.at] for row in (rows() if self.field.steps and not top else ()))
        if (root := next((each for each in roots if not is_blank(each)), ABSENT)) is not ABSENT:
            raise StanceError(
                f"No record of {self._where} has {self._name!r}. The text fields in "
                f"{self._root!r}: {text_fields(root, self._root)}."
            )


def _joined(value: Any) -> Any:
    """Text with formatting may come as a list of plain pieces and pieces that have a type."""
    if not isinstance(value, list):
        return value
    pieces: list[Any] = [
        each.get("text") if isinstance(each, dict) and "type" in each else each for each in value
    ]
    is_text = all(isinstance(piece, str) for piece in pieces)
    is_formatted = len(value) < 2 or any(isinstance(each, dict) for each in value)
    return "".join(pieces) if is_text and is_formatted else value


def _without_markup(text: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # when a post looks like a link
        soup = BeautifulSoup(_PLAIN_SIGN.sub("&lt;", text), "html.parser")
    for quotation in soup.find_all("blockquote"):  # which would read as the author's own words
        quotation.replace_with("\n")
    for block in soup.find_all(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("\n")
    return re.sub(r"\s*\n\s*", "\n", soup.get_text()).strip()
