"""Turns a file's bytes into text, and refuses where that would garble it."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, TextIO

import pyzstd
from bs4 import UnicodeDammit

from lm_eval_stance.core.errors import StanceError

LONGEST_LINE = 2**26
# Windows-1252 gives nearly every byte a letter. These bytes show that it would garble the text:
# UTF-8's accents, punctuation and emoji, a word in another alphabet, or a capital or a sign within
# a word of small letters.
_NOT_WESTERN = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}|\xef\xbb\xbf|\xf0\x9f|[\xc0-\xff][\x80-\xff]{4}"
    rb"|[a-z][\x80-\x84\x86-\x8f\xb3\xb9\xc0-\xd6\xd8-\xde][a-z]|[a-z]{2}\x8e"
)

# Reddit's dumps are made with zstd's longest window, which a reader must allow.
_LONG_WINDOW = {pyzstd.DParameter.windowLogMax: 31}
COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".zst": partial(pyzstd.open, level_or_option=_LONG_WINDOW),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def open_bytes(path: Path) -> Any:
    return COMPRESSED.get(path.suffix.lower(), partial(open, mode="rb"))(path)


def text_encoding(path: Path, *, may_be_cut: bool = False) -> str:
    """What a byte-order mark says, else UTF-8, else the Windows-1252 that Excel saves.

    If none fits it is UTF-8, whose error names the line.
    """
    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(1 << 20) + file.readline(1 << 20), b"")
        telling = next(filterfalse(bytes.isascii, blocks), b" ")
    if may_be_cut and not telling.rstrip().endswith((b"}", b"]", b"\0")):  # perhaps within a letter
        telling = telling.rstrip(bytes(range(128, 256))) or b" "
    whole_units = telling + b"\0" * (len(telling) % 2)
    # Latin-1 takes any bytes, so the library never goes on to guess with whatever is installed.
    found = UnicodeDammit(whole_units, user_encodings=["utf-8", "cp1252", "latin-1"])
    return str(found.original_encoding).replace("latin-1", "utf-8")


def open_text(path: Path, encoding: str, newline: str = "") -> TextIO:
    """Opens a file as text, whether or not it is compressed."""
    file = io.TextIOWrapper(open_bytes(path), encoding, newline=newline)
    if file.read(1) != "\ufeff":
        file.seek(0)
    return file


def text_lines(file: TextIO, path: Path) -> Iterator[str]:
    """A file's lines, none of which may be long enough to use up the memory."""
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise StanceError(
                f"Line {number:,} of {path} has over {LONGEST_LINE:,} characters. No post has."
            )
        yield line


def check_western(path: Path) -> None:
    with open_bytes(path) as file:
        if any(map(_NOT_WESTERN.search, iter(partial(file.readline, LONGEST_LINE), b""))):
            raise undecodable(path, "utf-8")


def undecodable(path: Path, encoding: str) -> StanceError:
    with io.TextIOWrapper(open_bytes(path), encoding, "surrogateescape") as file:
        lines = enumerate(text_lines(file, path), 1)
        bad = (number for number, line in lines if re.search("[\udc80-\udcff]", line))
        try:
            where = f"Line {next(bad):,} of {path}"
        except (StopIteration, UnicodeError):  # UTF-16 has bytes that cannot be escaped
            where = f"Part of {path}"
    return StanceError(
        f"{where} is not {encoding.upper()}. Mend it there or, if the whole file is in another "
        "encoding, name that encoding (such as mac_roman or cp1250) or save the file as UTF-8."
    )
