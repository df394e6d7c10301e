"""A scheme is a list of steps, each a prompt that may read earlier steps' outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from lm_eval_stance.core.settings_files import Name, Settings
from lm_eval_stance.prompts.templates import (
    DATASET_PLACEHOLDERS,
    ROW_PLACEHOLDERS,
    checked_template,
    listed,
    placeholders,
)


@dataclass(frozen=True)
class PromptStep:
    """One prompt of a scheme, and the earlier steps whose outputs it shows."""

    name: str  # of its output, in later templates
    template: str
    reads: tuple[str, ...] = ()  # earlier steps

    @cached_property
    def shows_demonstrations(self) -> bool:
        return "demonstrations" in placeholders(self.template)


# The last step gives the answer, and any before it reason.
Scheme = tuple[PromptStep, ...]


class WrittenStep(Settings):
    """A scheme's step, as a file has it."""

    name: Name
    prompt: str = Field(min_length=1)
    reads: list[Name] | None = None  # by default, the steps that its prompt names


def shows_demonstrations(scheme: Scheme) -> bool:
    """Whether any step of a scheme shows labelled examples."""
    return any(step.shows_demonstrations for step in scheme)


def build_scheme(name: str, written: Sequence[WrittenStep], phrases: Mapping[str, str]) -> Scheme:
    """Checks a written scheme, and turns it into steps.

    Raises a ValueError that names the place of a mistake.
    """
    steps: list[PromptStep] = []
    for each in written:
        where, earlier = f"schemes.{name}.{each.name}", [step.name for step in steps]
        if each.name in (*earlier, *ROW_PLACEHOLDERS, *DATASET_PLACEHOLDERS, *phrases):
            raise ValueError(f"{where} has the name of another step or a placeholder")
        steps.append(_step(where, each, earlier, phrases))
    if not any("statement" in placeholders(step.template) for step in steps):
        raise ValueError(f"schemes.{name} never shows the post. Put {{statement}} in a prompt")
    read = {name for step in steps for name in step.reads}
    if unread := [step.name for step in steps[:-1] if step.name not in read]:
        raise ValueError(f"schemes.{name}.{unread[0]} is read by no later step")
    return tuple(steps)


def _step(
    where: str, written: WrittenStep, earlier: Collection[str], phrases: Mapping[str, str]
) -> PromptStep:
    if unknown := set(written.reads or ()) - set(earlier):
        raise ValueError(f"{where} reads {listed(unknown)}, which is not an earlier step")
    allowed = {*ROW_PLACEHOLDERS, *(earlier if written.reads is None else ())}
    template = checked_template(where, written.prompt, phrases, written.reads or (), allowed)
    shown = placeholders(template)
    return PromptStep(written.name, template, tuple(name for name in earlier if name in shown))
