"""Each NLI model's reading: its hypotheses, and the rule that turns its answers into a stance."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from lm_eval_stance.backends.adapters.files import stored_record
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.prediction import Probabilities, normalised
from lm_eval_stance.core.records import FIRST_READING
from lm_eval_stance.core.settings_files import Settings, read_yaml
from lm_eval_stance.predictors.defaults import DEFAULT_MODEL
from lm_eval_stance.prompts.wording import Wording, load_wording


class Curves(Settings):
    """A rule of two logistic curves, each an intercept and a slope."""

    takes_a_side: tuple[float, float]
    agrees: tuple[float, float]

    def probabilities(
        self, log_odds: Mapping[str, float], has_neutral: bool = True
    ) -> Probabilities:
        """Each stance's probability, from each hypothesis's log-odds of entailment.

        A post seldom entails a stance outright, so weak evidence counts: going by the likelier
        class would call most posts neutral.
        """

        def curve(intercept_and_slope: tuple[float, float], value: float) -> float:
            intercept, slope = intercept_and_slope
            return (1 + math.tanh((intercept + slope * value) / 2)) / 2

        stronger, side = max(log_odds["agree"], log_odds["disagree"]), 1.0
        if has_neutral:
            side = curve(self.takes_a_side, (stronger + log_odds.get("topic", stronger)) / 2)
        agrees = curve(self.agrees, log_odds["agree"] - log_odds["disagree"])
        return {"agree": side * agrees, "disagree": side * (1 - agrees), "neutral": 1 - side}


class Sides(Settings):
    """A rule that gives each side's log-odds against neutral.

    Each is an intercept, and a weight on the hypothesis that agrees and on the one that disagrees.
    """

    agree: tuple[float, float, float]
    disagree: tuple[float, float, float]

    def probabilities(
        self, log_odds: Mapping[str, float], has_neutral: bool = True
    ) -> Probabilities:
        agree, disagree = (
            math.exp(own[0] + own[1] * log_odds["agree"] + own[2] * log_odds["disagree"])
            for own in (self.agree, self.disagree)
        )
        return normalised({"agree": agree, "disagree": disagree, "neutral": 1.0 * has_neutral})


Rule = Curves | Sides


class Asking(Settings):
    """How a post is asked about, for one kind of target."""

    hypotheses: dict[str, str]
    rule: Rule | None = None
    reply: str | None = None  # the premise, if not the wording's
    parent_characters: int | None = None


class Reading(Settings):
    """How one model is asked, for every kind of target."""

    rule: Rule
    in_one_pass: Rule | None = None  # which moves the log-odds a little
    parents: int | None = None  # how many posts above a reply are read; by default all
    kinds: dict[str, Asking] | None = None

    def asking(self, kind: str, wording: Wording) -> Asking:
        """A user's own hypotheses come first, and get the general rule."""
        ours, own = load_wording(), (self.kinds or {}).get(kind)
        is_changed = wording.hypotheses[kind] != ours.hypotheses.get(kind)
        if own and not is_changed and not (own.reply and wording.reply != ours.reply):
            return own
        return Asking.model_construct(hypotheses=wording.hypotheses[kind], rule=self.rule)


class _Known(Settings):
    reading: str
    languages: tuple[str, ...] = ("en",)


class _File(Settings):
    models: dict[str, _Known]
    readings: dict[str, Reading]


def reading_name(spec: ModelSpec) -> str:
    """The one that was asked for, or that an adapter learnt with, or else the model's own."""
    if name := {**spec.unless_given, **spec.args}.get("reading"):
        return str(name)
    if spec.adapter:
        return ((record := stored_record(spec.adapter)) and record.reading) or FIRST_READING
    return (_known(spec.name) or _file().models[DEFAULT_MODEL]).reading


def reading_named(name: str | None = None, *, one_pass: bool = False) -> Reading:
    """A reading, by default that of the default model."""
    readings, name = _file().readings, name or _file().models[DEFAULT_MODEL].reading
    if name not in readings:
        raise StanceError(f"There is no reading {name!r}. Choose from {', '.join(readings)}.")
    found = readings[name]
    return found.model_copy(update={"rule": (one_pass and found.in_one_pass) or found.rule})


def languages_of(model: str, reading: str | None) -> tuple[str, ...]:
    """The languages that a model with an English tokenizer is known to read."""
    known = _known(model)
    return known.languages if known and reading != FIRST_READING else ("en",)


def _known(model: str) -> _Known | None:
    return {name.lower(): each for name, each in _file().models.items()}.get(model.lower())


@cache
def _file() -> _File:
    return _File(**read_yaml(Path(__file__).with_suffix(".yaml")))
