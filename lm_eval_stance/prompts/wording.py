"""Loads a wording file, and checks that each template shows what its step needs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from lm_eval_stance.core.errors import explained
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.settings_files import parse_yaml
from lm_eval_stance.prompts.schemes import SCHEMES, Step

DEFAULT_WORDING = Path(__file__).with_name("wording.yaml")
FORMAT_VERSION = 2  # which added the hypotheses, and made each part optional

_STEPS = [step for scheme in SCHEMES.values() for step in scheme]
_DATASET_PLACEHOLDERS = {"target_field", "subject", "subjects", "agree_word", "disagree_word"}


def _row_placeholders(step: Step) -> set[str]:
    return {
        "statement",
        *step.reads,
        *(("target", "context") if step.shows_target else ()),
        *(("demonstrations",) if step.shows_demonstrations else ()),
    }


_REQUIRED = {step.name: _row_placeholders(step) for step in _STEPS} | {
    "demonstration": {"statement", "target", "context", "answer"}
}


@dataclass(frozen=True)
class Wording:
    templates: dict[str, str]  # `str.format` templates, with the phrases written out
    subjects: dict[str, dict[str, str]]
    hypotheses: dict[str, dict[str, str]]  # for an NLI model, by the kind of target
    reply: str  # its premise for a post that has a parent

    @property
    def hypotheses_hash(self) -> str:
        return content_hash([self.hypotheses, self.reply])


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def load_wording(path: Path = DEFAULT_WORDING) -> Wording:
    with explained(f"Cannot use the wording file {path}"):
        top = _mapping(parse_yaml(path.expanduser().read_bytes()), "the file")
        parts = {"templates", "phrases", "subjects", "hypotheses", "reply"}
        _check_names(top, "the file", {"format_version"}, parts)
        if top["format_version"] not in (1, FORMAT_VERSION):
            raise ValueError(f"format_version must be 1 or 2, not {top['format_version']!r}")
        default = _default_content()
        prompts = top if "templates" in top else default | top
        return Wording(*_prompts(prompts), *_hypotheses(top, default))


@cache
def _default_content() -> dict[str, Any]:
    return dict(parse_yaml(DEFAULT_WORDING.read_bytes()))


def _hypotheses(
    top: dict[str, Any], default: dict[str, Any]
) -> tuple[dict[str, dict[str, str]], str]:
    """A kind of target that the file leaves out keeps ours."""
    kinds = default["hypotheses"] | _mapping(top.get("hypotheses") or {}, "hypotheses")
    for kind, texts in kinds.items():
        where = f"hypotheses.{kind}"
        _check_names(_texts(texts, where), where, {"agree", "disagree"}, {"topic"})
        for name, text in texts.items():
            _check_names(placeholders(_write_out(text, {})), f"{where}.{name}", (), {"target"})
    reply = str(top.get("reply", default["reply"]))
    _check_names(placeholders(_write_out(reply, {})), "reply", {"statement", "context"})
    return kinds, reply


def _prompts(top: dict[str, Any]) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    phrases = _texts(top.get("phrases") or {}, "phrases")
    if taken := set(phrases) & _DATASET_PLACEHOLDERS.union(*_REQUIRED.values()):
        raise ValueError(f"phrases uses the name of a placeholder: {_listed(taken)}")

    subjects = _mapping(top.get("subjects") or {}, "subjects")
    for field, forms in subjects.items():
        _check_names(_texts(forms, f"subjects.{field}"), f"subjects.{field}", {"one", "many"})

    templates = _texts(top["templates"], "templates")
    _check_names(templates, "templates", _REQUIRED)
    return {name: _template(name, templates[name], phrases) for name in _REQUIRED}, subjects


def _template(name: str, text: str, phrases: dict[str, str]) -> str:
    where = f"templates.{name}"
    try:
        template = _write_out(text.strip(), phrases)
    except ValueError as error:
        raise ValueError(f"{where}: {error}; write a literal brace as {{{{ or }}}}") from error
    _check_names(placeholders(template), where, _REQUIRED[name], _DATASET_PLACEHOLDERS)
    for line in template.split("\n"):
        names = placeholders(line)
        if "context" in names and names - _DATASET_PLACEHOLDERS != {"context"}:
            raise ValueError(f"{where} must give {{context}} its own line, as some rows have none")
    return template


def _write_out(text: str, phrases: dict[str, str]) -> str:
    parts = []
    for literal, name, format_spec, conversion in Formatter().parse(text):
        parts.append(literal.replace("{", "{{").replace("}", "}}"))
        if format_spec or conversion:
            raise ValueError(f"{{{name}...}} is not a plain placeholder")
        if name is not None:
            parts.append(
                _write_out(phrases[name].strip(), {}) if name in phrases else f"{{{name}}}"
            )
    return "".join(parts)


def _mapping(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise ValueError(f"{where} must be a mapping of names to values")
    return value


def _texts(value: object, where: str) -> dict[str, str]:
    mapping = _mapping(value, where)
    for name, text in mapping.items():
        if not isinstance(text, str):
            raise ValueError(f"{where}.{name} must be text; put it in quotes")
    return mapping


def _check_names(
    names: Collection[str], where: str, required: Collection[str], optional: Collection[str] = ()
) -> None:
    if unknown := set(names) - {*required, *optional}:
        allowed = _listed({*required, *optional})
        raise ValueError(f"{where} cannot have {_listed(unknown)}; it takes {allowed}")
    if missing := set(required) - set(names):
        raise ValueError(f"{where} lacks {_listed(missing)}")


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names)))


def wording_hash(wording: Wording) -> str:
    """Covers what the prompts say, so the file's comments and layout do not count."""
    return content_hash({"templates": wording.templates, "subjects": wording.subjects})
