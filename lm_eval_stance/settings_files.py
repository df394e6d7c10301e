"""Reads a user's YAML settings, and names the key that is wrong."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from lm_eval_stance.errors import StanceError, one_line


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Kind = TypeVar("Kind", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.expanduser().read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise StanceError(f"Cannot read {path}: {one_line(error)}") from error
    if not isinstance(content, dict):
        raise StanceError(f"{path} must hold lines of the form `key: value`.")
    return content


def validated(kind: type[Kind], content: Mapping[str, Any], source: object) -> Kind:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            close = get_close_matches(str(first["loc"][-1]).lower(), kind.model_fields, 1)
            problem = f"unknown key {key!r}" + "".join(f"; did you mean {c!r}" for c in close)
        elif first["type"] == "missing":
            problem = f"{key} is missing"
        else:
            problem = first["msg"].removeprefix("Value error, ")
            problem = f"{key} is {first['input']!r:.60}: {problem}" if key else problem
        raise StanceError(f"Cannot use {source}: {problem}.") from None
