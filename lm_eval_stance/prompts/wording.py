"""All that a model is shown: ours, with the changes and schemes of a user's file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.prediction import FOLLOW_UP
from lm_eval_stance.core.settings_files import Name, Settings, read_yaml, validated
from lm_eval_stance.prompts.schemes import PromptStep, Scheme, WrittenStep, build_scheme
from lm_eval_stance.prompts.templates import (
    DATASET_PLACEHOLDERS,
    ROW_PLACEHOLDERS,
    check_names,
    checked_template,
    listed,
    placeholders,
    written_out,
)

DEFAULT_WORDING = Path(__file__).with_name("wording.yaml")
_DEMONSTRATION, _FOLLOW_UP = "demonstration", "follow_up"


class WordingChanges(Settings):
    """What a wording file and a study file share."""

    phrases: dict[str, str] | None = None
    subjects: dict[str, dict[str, str]] | None = None
    templates: dict[str, str] | None = None  # new prompts for our steps, by their names
    schemes: dict[Name, list[WrittenStep]] | None = None
    hypotheses: dict[str, dict[str, str]] | None = None
    reply: str | None = None


class WordingFile(WordingChanges):
    """A user's own prompts or hypotheses."""

    # 2 added the hypotheses. 3 added the schemes, and lets a file hold only what it changes.
    format_version: Literal[1, 2, 3] = 3


@dataclass(frozen=True)
class Wording:
    """Every template and hypothesis of a run, checked and ready to fill."""

    schemes: dict[str, Scheme]
    demonstration: str
    follow_up: str
    subjects: dict[str, dict[str, str]]
    hypotheses: dict[str, dict[str, str]]  # for an NLI model, by the kind of target
    reply: str  # its premise for a post that has a parent
    codebook: str = ""  # a study's own rules, which open every prompt

    def steps_of(self, name: str) -> Scheme:
        if name.removesuffix("_ll") not in self.schemes:
            known = ", ".join(self.schemes)
            raise StanceError(
                f"Unknown scheme {name!r}. Choose from {known}, each with or without _ll."
            )
        return self.schemes[name.removesuffix("_ll")]

    def follow_up_of(self, scheme: Scheme) -> PromptStep:
        """The second question, which tells the model no more of a row than the scheme does."""
        hidden = {"target", "context"}.difference(*(placeholders(s.template) for s in scheme))
        lines = self.follow_up.split("\n")
        kept = (line for line in lines if not hidden & placeholders(line) or "{reply}" in line)
        return PromptStep(FOLLOW_UP, "\n".join(kept), ("reply",))

    @property
    def own_schemes(self) -> list[str]:
        return [name for name in self.schemes if name not in SCHEMES]

    @property
    def hypotheses_hash(self) -> str:
        return content_hash([self.hypotheses, self.reply])

    def scheme_hash(self, name: str) -> str | None:
        """The hash of a user's own scheme, which `wording_hash` leaves out so that it ranks with
        ours."""
        if name.removesuffix("_ll") not in self.own_schemes:
            return None
        return content_hash([(step.name, step.template) for step in self.steps_of(name)])


def load_wording(path: Path = DEFAULT_WORDING) -> Wording:
    """Our wording, with the changes of a user's file if one is given."""
    if path == DEFAULT_WORDING:
        return _default()
    where = f"the wording file {path}"
    file = validated(WordingFile, read_yaml(path, where), where)
    with explained(f"Cannot use {where}"):
        wording = changed_wording(file)
    is_whole = len(file.templates or ()) == len(_templates(_default()))
    if file.format_version < 3 and (is_whole or file.subjects is not None):
        return replace(wording, subjects=file.subjects or {})  # it replaced ours
    return wording


def changed_wording(changes: WordingChanges) -> Wording:
    """Our wording, with a user's changes. Raises a ValueError that names the place of a mistake."""
    ours = _our_file()
    phrases, schemes = (ours.phrases or {}) | (changes.phrases or {}), ours.schemes or {}
    our_steps = [step.name for steps in schemes.values() for step in steps]
    if taken := set(phrases) & {*DATASET_PLACEHOLDERS, *ROW_PLACEHOLDERS, *our_steps, "answer"}:
        raise ValueError(f"phrases uses the name of a placeholder: {listed(taken)}")
    subjects = (ours.subjects or {}) | (changes.subjects or {})
    for field, forms in subjects.items():
        check_names(forms, f"subjects.{field}", {"one", "many"})

    texts = (ours.templates or {}) | (changes.templates or {})
    check_names(texts, "templates", (), {*our_steps, _DEMONSTRATION, _FOLLOW_UP})
    own = changes.schemes or {}
    built = {
        name: _our_scheme(name, own.get(name, steps), texts, phrases)
        for name, steps in schemes.items()
    }
    built |= {name: build_scheme(name, own[name], phrases) for name in own if name not in schemes}
    needed = {"statement", "target", "context", "answer"}
    shown = checked_template(f"templates.{_DEMONSTRATION}", texts[_DEMONSTRATION], phrases, needed)
    where, fields = f"templates.{_FOLLOW_UP}", {"statement", "target", "context"}
    again = checked_template(where, texts[_FOLLOW_UP], phrases, ["reply"], fields)
    return Wording(built, shown, again, subjects, *_hypotheses(ours, changes))


def _our_scheme(
    name: str, written: list[WrittenStep], texts: Mapping[str, str], phrases: Mapping[str, str]
) -> Scheme:
    """One of our schemes, perhaps in other words, but with the same steps that show the same
    things."""
    ours = _our_file()
    usual = build_scheme(name, (ours.schemes or {})[name], ours.phrases or {})
    if [step.name for step in written] != [step.name for step in usual]:
        raise ValueError(f"schemes.{name} has other steps than ours. Give it a name of its own")
    steps = []
    for step, own in zip(usual, written, strict=True):
        where = f"templates.{step.name}" if step.name in texts else f"schemes.{name}.{step.name}"
        required = placeholders(step.template) - DATASET_PLACEHOLDERS
        template = checked_template(where, texts.get(step.name, own.prompt), phrases, required)
        steps.append(replace(step, template=template))
    return tuple(steps)


def _hypotheses(
    ours: WordingChanges, changes: WordingChanges
) -> tuple[dict[str, dict[str, str]], str]:
    kinds = (ours.hypotheses or {}) | (changes.hypotheses or {})
    for kind, texts in kinds.items():
        check_names(texts, f"hypotheses.{kind}", {"agree", "disagree"}, {"topic"})
        for name, text in texts.items():
            where = f"hypotheses.{kind}.{name}"
            check_names(placeholders(written_out(where, text, {})), where, (), {"target"})
    reply = changes.reply or ours.reply or ""
    check_names(placeholders(written_out("reply", reply, {})), "reply", {"statement", "context"})
    return kinds, reply


@cache
def _our_file() -> WordingFile:
    return WordingFile(**read_yaml(DEFAULT_WORDING))


@cache
def _default() -> Wording:
    return changed_wording(WordingChanges())


def _templates(wording: Wording) -> dict[str, str]:
    steps = (step for name in SCHEMES for step in wording.schemes[name])
    return {step.name: step.template for step in steps} | {_DEMONSTRATION: wording.demonstration}


def wording_hash(wording: Wording) -> str:
    """Covers what our schemes' prompts say, so the file's comments and layout do not count."""
    subjects = dict(wording.subjects)
    # Stored jobs and adapters hold a hash from before we had this subject.
    if subjects.get("question") == _default().subjects["question"]:
        del subjects["question"]
    others = {"codebook": wording.codebook} if wording.codebook else {}
    if wording.follow_up != _default().follow_up:  # and before we had this
        others[_FOLLOW_UP] = wording.follow_up
    return content_hash({"templates": _templates(wording), "subjects": subjects} | others)


SCHEMES = tuple(_default().schemes)  # the paper's seven
