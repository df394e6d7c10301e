"""A template is text with {placeholders}. This writes its phrases out, and checks the rest."""

from collections.abc import Collection, Mapping
from string import Formatter

ROW_PLACEHOLDERS = frozenset({"statement", "target", "context", "demonstrations"})
DATASET_PLACEHOLDERS = frozenset(
    {"target_field", "subject", "subjects", "agree_word", "disagree_word"}
)
# The answers on offer, and how they read on a dataset that has no neutral.
_CHOICES = {
    "choices": (
        "{agree_word}, {disagree_word}, neutral, or unrelated",
        "{agree_word} or {disagree_word}",
    ),
    "quoted_choices": (
        '"{agree_word}", "{disagree_word}", "neutral", or "unrelated"',
        '"{agree_word}" or "{disagree_word}"',
    ),
}
_BUILT_IN = {name: all_four for name, (all_four, _) in _CHOICES.items()}


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def without_neutral(template: str) -> str:
    """The template with two answers on offer, even where the list was typed out."""
    for all_four, two in _CHOICES.values():
        template = template.replace(all_four, two)
    return template


def without_context(template: str) -> str:
    return "\n".join(line for line in template.split("\n") if "context" not in placeholders(line))


def checked_template(
    where: str,
    text: str,
    phrases: Mapping[str, str],
    required: Collection[str],
    allowed: Collection[str] = (),
) -> str:
    """A prompt as a `str.format` template."""
    template = written_out(where, text.strip(), phrases)
    check_names(placeholders(template), where, required, {*allowed, *DATASET_PLACEHOLDERS})
    for line in template.split("\n"):
        names = placeholders(line)
        if "context" in names and names - DATASET_PLACEHOLDERS != {"context"}:
            raise ValueError(f"{where} must give {{context}} its own line, as some rows have none")
    return template


def written_out(where: str, text: str, phrases: Mapping[str, str]) -> str:
    try:
        pieces = list(Formatter().parse(text))
    except ValueError as error:
        raise ValueError(f"{where}: {error}; write a literal brace as {{{{ or }}}}") from error
    parts = []
    for literal, name, format_spec, conversion in pieces:
        parts.append(literal.replace("{", "{{").replace("}", "}}"))
        if format_spec or conversion:
            raise ValueError(f"{where}: {{{name}...}} is not a plain placeholder")
        if name is not None and name in phrases:
            parts.append(written_out(f"phrases.{name}", phrases[name].strip(), {}))
        elif name is not None:
            parts.append(_BUILT_IN.get(name, f"{{{name}}}"))
    return "".join(parts)


def check_names(
    names: Collection[str], where: str, required: Collection[str], optional: Collection[str] = ()
) -> None:
    if unknown := set(names) - {*required, *optional}:
        allowed = listed({*required, *optional})
        raise ValueError(f"{where} cannot have {listed(unknown)}; it takes {allowed}")
    if missing := set(required) - set(names):
        raise ValueError(f"{where} lacks {listed(missing)}")


def listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names)))
