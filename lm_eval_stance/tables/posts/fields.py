"""A field is a column, or a value nested in one and named by a dotted path: `record.text`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lm_eval_stance.tables.cells import ABSENT, Cells, find_column, listed, name_key


@dataclass(frozen=True, slots=True)
class Field:
    """Gets one value from a row's cells."""

    at: int
    steps: tuple[str, ...] = ()

    def __call__(self, cells: Cells) -> Any:
        return dig(cells[self.at], self.steps) if self.steps else cells[self.at]


def find_field(columns: Sequence[Any], name: str, where: object) -> Field:
    """A column's own name may have dots, so the longest that fits is taken."""
    parts, keys = name.split("."), set(map(name_key, columns))
    for length in range(len(parts), 0, -1):
        if name_key(column := ".".join(parts[:length])) in keys:
            return Field(find_column(columns, column, where), tuple(parts[length:]))
    return Field(find_column(columns, name, where))  # raises, and lists the columns


def has_field(columns: Sequence[Any], name: str) -> bool:
    """Whether a column could hold the field with this name or path."""
    return not set(map(name_key, columns)).isdisjoint(map(name_key, with_roots([name])))


def with_roots(names: Sequence[str]) -> list[str]:
    """The names of the columns that could hold these fields."""
    return [name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)]


def dig(value: Any, steps: Sequence[str]) -> Any:
    """Follows a path into a nested value.

    In a list, a step is a place from 0, or an item's `type`.
    """
    for step in steps:
        value = parsed(value)
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else ABSENT
        elif isinstance(value, list):
            value = next((each for each in value if dig(each, ["type"]) == step), ABSENT)
        else:
            return ABSENT
    return value


def parsed(value: Any) -> Any:
    """A table with no nesting holds an object or a list as JSON."""
    if isinstance(value, str) and value.startswith(('{"', '["', "[{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def text_fields(value: Any, path: str = "") -> str:
    """The text fields inside a value, for a message.

    The likeliest posts, which have the most words, come first.
    """

    def found(value: Any, path: str) -> Iterator[tuple[int, str]]:
        if isinstance(value, str):
            yield -len(value.split()), path
        elif isinstance(value, dict):  # not a list, as a path into one would skip its other items
            for key, each in value.items():
                yield from found(each, f"{path}.{key}" if path else str(key))

    names = [name for _, name in sorted(found(parsed(value), path))]
    return listed(names, 8, width=100) if names else "none"
