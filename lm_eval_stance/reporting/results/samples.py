"""Reads a run's samples file, keeping a few numbers a row and some errors in full."""

import zlib
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.prompts.answers.words import is_stance_word
from lm_eval_stance.prompts.text import unescaped
from lm_eval_stance.reporting.results.runs import PLACES, Answers, Rows, Run

_MOST_ERRORS = 2000
_MOST_CHARACTERS = 6000
_SHOWN = ("status", "probabilities", "steps", "asked_again")


# Typed, so that the decoder skips the prompts, which are most of a file.
class _Sample(msgspec.Struct, gc=False):
    doc: Row
    filter: str
    filtered_resps: list[str]


class _Step(msgspec.Struct, gc=False):
    output: str = ""


class _Record(msgspec.Struct, gc=False):
    label: Stance | None
    steps: list[_Step]
    asked_again: bool = False


_decode_sample = msgspec.json.Decoder(_Sample).decode
_decode_record = msgspec.json.Decoder(_Record).decode
_is_stance_word = lru_cache(maxsize=200_000)(is_stance_word)


def read_answers(run: Run, error_bytes: int) -> Answers:
    """Reads a run's answers from its samples file. Raises ValueError if the file is not whole."""
    errors, docs, numbers = _Errors(error_bytes), [], []
    with run.samples_file.open("rb", buffering=1 << 20) as file:
        for line in file:
            try:
                sample = _decode_sample(line)
                if sample.filter != run.filter:
                    continue
                record = _decode_record(sample.filtered_resps[0])
                words = record.steps[-1 - record.asked_again].output.split() if record.steps else []
            except (msgspec.DecodeError, IndexError):
                raise ValueError("a line is cut short, or is not a stance sample") from None
            others = len(words) - sum(map(_is_stance_word, words))
            docs.append(sample.doc)
            numbers.append((PLACES[record.label], len(words), others, record.asked_again))
            if record.label != sample.doc.label:
                errors.add(sample)
    if not docs:
        raise ValueError(f"it has 0 of {run.rows:,} rows")
    order = sorted(range(len(docs)), key=lambda place: docs[place].id)
    labels, lengths, other_words, again = np.array(numbers, np.int32)[order].T
    return Answers(Rows.of(docs), labels, lengths, other_words, errors.finish(), again.astype(bool))


def readable(text: str) -> str:
    """A post as its author wrote it. Exports escape & and its like, and some do so twice."""
    return unescaped(unescaped(text))


class _Errors:
    """The first wrong or unreadable rows that fit. Rows come shuffled, so that is a fair sample."""

    def __init__(self, room: int) -> None:
        self._kept = 0
        self._room = room
        self._packer = zlib.compressobj(wbits=31)
        self._packed = bytearray()
        self._full = False

    def add(self, sample: _Sample) -> None:
        if self._full:
            return
        record = msgspec.json.decode(sample.filtered_resps[0])
        error = msgspec.to_builtins(sample.doc)
        error |= {name: readable(error[name]) for name in ("text", "target", "context")}
        error |= {name: record.get(name) for name in _SHOWN}
        line = msgspec.json.encode(_clipped(error | {"answer": record["label"]})) + b"\n"
        before = self._packer.copy()
        packed = self._packer.compress(line) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        self._full = len(self._packed) + len(packed) > self._room or self._kept == _MOST_ERRORS
        if self._full:
            self._packer = before
        else:
            self._packed += packed
            self._kept += 1

    def finish(self) -> bytes:
        return bytes(self._packed + self._packer.flush())


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_clipped(each) for each in value]
    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
        half, cut = _MOST_CHARACTERS // 2, len(value) - _MOST_CHARACTERS
        return f"{value[:half]}\n[{cut:,} characters left out of this page]\n{value[-half:]}"
    return value
