"""JSON: a record on each line, an array of records, or pages of results that hold them."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, TextIO

import ijson

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.tables.cells import ABSENT, TOP_ROWS, Cells, Grid, as_text, listed, name_key
from lm_eval_stance.tables.formats.decoding import open_text, text_lines
from lm_eval_stance.tables.posts import platforms
from lm_eval_stance.tables.posts.fields import dig, has_field, text_fields

# A longer first line is a whole document, which is read a piece at a time.
_LONGEST_FIRST_LINE = 2**23
_EVENTS_LOOKED_AT = 20_000
_DEEPEST, _MOST_RARE_KEYS = 1000, 1000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_OUTSIDE_STRINGS = re.compile(rf'(?:[^"]++|{_STRING.pattern})*+', re.DOTALL)
_decode = json.JSONDecoder(strict=False).decode

Record = dict[str, Any]


def read(path: Path, names: Sequence[str], encoding: str) -> Grid:
    """Opens a JSON file as rows.

    `names` are fields that a post may have, by which it is told from a page.
    """
    source = _Source(path, names, encoding)
    header: dict[str, Any] = {}
    widest = 0
    for record in source.records():
        if not header.keys() >= record.keys():
            header |= record
            widest = max(widest, len(record))
        if len(header) > widest + _MOST_RARE_KEYS:  # each is a cell in every row
            raise StanceError(
                f"The records of {path} have over {_MOST_RARE_KEYS:,} keys that differ between "
                f"them, such as {list(header)[-1][:40]!r}. Drop those, or nest them under one key."
            )
    if source.cut_line:
        note = f"The last line of {path}, {source.cut_line:,}, is cut off, and is left out."
        print(note, file=sys.stderr)
    if not header:
        raise StanceError(f"{path} is empty.")
    columns = list(header)
    if not any(has_field(columns, name) for name in names):
        raise StanceError(
            f"{path} has no column {names[0]!r}. Its columns: {listed(columns)}. Its text fields: "
            f"{text_fields(header)}."
        )

    def rows() -> Iterator[tuple[int, Cells]]:
        for number, record in enumerate(source.records(), 1):
            yield number, [record.get(key, ABSENT) for key in columns]

    return Grid(columns, rows, typed_by_hand=False)


class _Source:
    def __init__(self, path: Path, names: Sequence[str], encoding: str) -> None:
        self._path, self._names, self._encoding = path, names, encoding
        self.cut_line: int | None = None
        self._prefix = None if self._is_in_lines() else self._find_prefix()
        self._includes: dict[str, dict[Any, Record]] = {}
        top = list(islice(self._values(), TOP_ROWS))
        self._page = None if any(map(self._is_post, top)) else _page_key(top)

    def records(self) -> Iterator[Record]:
        for value in self._values():
            if self._page is None:
                is_streamed = self._prefix not in (None, "", "item")
                yield _with_linked(value, self._streamed_links) if is_streamed else value
            elif (posts := dig(value, self._page)) not in (ABSENT, None):
                links = cache(partial(_links_in, value))
                for post in posts if isinstance(posts, list) else [posts]:
                    yield _with_linked(self._record(post, "A post"), links)

    def _streamed_links(self, place: str) -> dict[Any, Record]:
        """A page's linked posts come after its own, so they take a pass of their own."""
        if place not in self._includes:
            self._includes[place] = {each.get("id"): each for each in self._items(f"{place}.item")}
        return self._includes[place]

    def _is_post(self, record: Record) -> bool:
        keys = set(map(name_key, record))
        return any(
            name_key(name) in keys or dig(record, name.split(".")) is not ABSENT
            for name in self._names
        )

    def _open(self) -> TextIO:
        file = open_text(self._path, self._encoding)
        if ".js" in self._path.suffixes:
            script = platforms.SCRIPT_START.match(file.read(200))
            file.close()
            file = open_text(self._path, self._encoding)
            file.read(script.end() if script else 0)
        return file

    def _is_in_lines(self) -> bool:
        with self._open() as file:
            lines = iter(lambda: file.readline(_LONGEST_FIRST_LINE), "")
            first = next((line.strip() for line in lines if line.strip()), "{}")
        try:
            _decode(first)
        except (ValueError, RecursionError):
            return not first.startswith(("{", "["))  # and so the line is named as the fault
        return True

    def _find_prefix(self) -> str:
        """Where a document's records are, as ijson names places."""
        places = set()
        with self._open() as file:
            try:
                for place, event, _ in islice(
                    ijson.parse(_Bytes(file, self._path)), _EVENTS_LOOKED_AT
                ):
                    if place == "item":
                        return "item"
                    places.add(place)
                    if (place, event) == ("", "end_map"):  # small enough to be read whole
                        return ""
            except ijson.JSONError:
                pass  # reading it says where
        if not places.isdisjoint(self._names):
            return ""
        return next((f"{key}.item" for key in platforms.PAGES if f"{key}.item" in places), "")

    def _values(self) -> Iterator[Record]:
        return self._lines() if self._prefix is None else self._items(self._prefix)

    def _items(self, prefix: str) -> Iterator[Record]:
        with self._open() as file:
            values = ijson.items(
                _Bytes(file, self._path), prefix, multiple_values=True, use_float=True
            )
            count = 0
            try:
                for count, value in enumerate(values, 1):
                    yield self._record(value, f"Item {count:,}")
            except ijson.JSONError as error:
                cause = str(error).splitlines()[0].rstrip(".")
                raise StanceError(
                    f"{self._path} is not whole JSON after {count:,} records ({cause}). Mend it "
                    "there, or export it again."
                ) from None

    def _lines(self) -> Iterator[Record]:
        lines = self._up_to_a_cut_letter()
        for number, line in enumerate(lines, 1):
            try:
                value = _decode(line.lstrip("\ufeff"))
            except (ValueError, RecursionError):
                if not line.strip():
                    continue
                is_finished = line.endswith(("\n", "\r")) and line.rstrip().endswith(("}", "]"))
                if (
                    line.startswith(("{", "["))
                    and not is_finished
                    and not any(map(str.strip, lines))
                ):
                    self.cut_line = number
                    return
                value = None
            if isinstance(value, dict):
                yield value
            else:
                for each in value if isinstance(value, list) else [value]:
                    yield self._record(each, f"Line {number:,}")

    def _record(self, value: Any, what: str) -> Record:
        if not isinstance(value, dict):
            raise StanceError(f"{what} of {self._path} is not a whole JSON object, as a record is.")
        return value

    def _up_to_a_cut_letter(self) -> Iterator[str]:
        try:
            with self._open() as file:
                yield from text_lines(file, self._path)
        except UnicodeDecodeError as error:
            if error.reason != "unexpected end of data":
                raise
            yield "{"  # for the last line, which is then known to be cut


def _page_key(top: Sequence[Record]) -> list[str] | None:
    for key in platforms.PAGES:
        held = [dig(record, key.split(".")) for record in top]
        if any(isinstance(each, list) and each and isinstance(each[0], dict) for each in held):
            return key.split(".")
    # X's stream wraps each post alone.
    return ["data"] if any(isinstance(record.get("data"), dict) for record in top) else None


def _links_in(page: Record, place: str) -> dict[Any, Record]:
    others = dig(page, place.split("."))
    return {each.get("id"): each for each in others} if isinstance(others, list) else {}


def _with_linked(post: Record, links: Callable[[str], dict[Any, Record]]) -> Record:
    for key, place in platforms.LINKED.items():
        if post.get(key) and (by_id := links(place)):
            post[key] = [by_id.get(link.get("id"), {}) | link for link in post[key]]
    return post


class _Bytes:
    """A text file as the UTF-8 that ijson reads, whose work grows as the square of a value's depth
    or a string's length. So it refuses those past any that an export has."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self._depth, self._open_string = 0, ""

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        seen = self._open_string + text
        closed = _OUTSIDE_STRINGS.match(seen)
        assert closed is not None
        self._open_string = seen[closed.end() :]
        brackets = re.findall(r"[][{}]", _STRING.sub("", closed[0]))
        depths = list(accumulate((1 if b in "[{" else -1 for b in brackets), initial=self._depth))
        self._depth = depths[-1]
        if max(depths) > _DEEPEST or len(self._open_string) > _LONGEST_FIRST_LINE:
            raise StanceError(
                f"{self._path} has JSON that is nested over {_DEEPEST:,} deep, or a text of over "
                f"{_LONGEST_FIRST_LINE:,} characters. Check that it is the right file."
            )
        return text.encode()


def write(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
    # backslashreplace writes half of an emoji as the JSON escape that it came in as.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in rows:
            cells = (None if cell != cell else cell for cell in row)  # JSON has no NaN
            pairs = zip(columns, cells, strict=True)
            file.write(encode({key: cell for key, cell in pairs if cell is not ABSENT}) + "\n")
