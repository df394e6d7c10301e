"""Reads a user's YAML settings, and names the key that is wrong."""

import json
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from lm_eval_stance.core.errors import StanceError, explained


class Settings(BaseModel):
    """The keys of a file that a user writes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", text):
        raise ValueError(
            "a name has up to 40 small letters, digits and _, and starts with a letter"
        )
    return text


Name = Annotated[str, AfterValidator(_name)]  # fit for a task, a file and a placeholder
Kind = TypeVar("Kind", bound=BaseModel)
Value = TypeVar("Value")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if isinstance(key, yaml.ScalarNode) and key.value in lines:
                places = f"on line {lines[key.value]} and again on line {line}"
                raise yaml.YAMLError(f"{key.value!r} is {places}. Keep one.")
            lines[str(key.value)] = line
        return super().construct_mapping(node, deep)


def parse_yaml(text: bytes) -> Any:
    """Refuses a repeated key, of which PyYAML would keep the last."""
    return yaml.load(text, _Loader)


def once_each(pairs: Iterable[tuple[str, Value]], where: str) -> dict[str, Value]:
    """The pairs as a mapping. A key that comes twice is refused."""
    found: dict[str, Value] = {}
    for key, value in pairs:
        if key in found:
            raise StanceError(f"{where} has {key!r} twice. Keep one.")
        found[key] = value
    return found


def read_yaml(path: Path, called: str = "") -> dict[str, Any]:
    """A YAML file's keys and values. Any fault is one line that names the file."""
    with explained(f"Cannot use {called}" if called else f"Cannot read {path}"):
        content = parse_yaml(path.expanduser().read_bytes())
    if not isinstance(content, dict):
        raise StanceError(
            f"Cannot use {called or path}: it must hold lines of the form `key: value`."
        )
    return content


def validated(kind: type[Kind], content: Mapping[str, Any], source: object) -> Kind:
    """The content as this type. Any fault is one line that names the key."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        # People count a list's items from 1.
        places = (str(each + 1) if isinstance(each, int) else each for each in first["loc"])
        key = ".".join(each for each in places if each != "[key]")
        if first["type"] == "extra_forbidden":
            close = get_close_matches(str(first["loc"][-1]).lower(), _known_keys(kind), 1)
            problem = f"unknown key {key!r}" + "".join(f"; did you mean {c!r}" for c in close)
        elif first["type"] == "missing":
            problem = f"{key} is missing"
        else:
            problem = first["msg"].removeprefix("Value error, ")
            problem = f"{key} is {first['input']!r:.60}: {problem}" if key else problem
        raise StanceError(f"Cannot use {source}: {problem}.") from None


def _known_keys(kind: type[BaseModel]) -> set[str]:
    """The keys that these settings take, at any depth."""
    schema = kind.model_json_schema()
    parts = (schema, *schema.get("$defs", {}).values())
    return {key for part in parts for key in part.get("properties", ())}


def changed_settings(stored: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """The names under which `now` differs from what was stored as JSON."""
    as_stored = json.loads(json.dumps(now))
    return [name for name in as_stored if stored.get(name) != as_stored[name]]
