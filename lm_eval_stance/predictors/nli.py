"""An NLI model, which says whether a text entails a hypothesis such as "This text opposes X"."""

import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from lm_eval_stance.backends.checkpoint import class_labels, read_config
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import PARENT, Post, Texts, split_thread
from lm_eval_stance.core.prediction import Prediction, Probabilities, Step, most_likely, normalised
from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.predictors.defaults import is_default
from lm_eval_stance.predictors.encoder import EncoderPredictor, log_softmax, log_sum
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli_readings import (
    Reading,
    Rule,
    languages_of,
    reading_name,
    reading_named,
)
from lm_eval_stance.prompts.text import tidy
from lm_eval_stance.prompts.wording import Wording

if TYPE_CHECKING:
    from lm_eval_stance.backends.encoder.model import Encoder, Scored

SCHEME = "nli"

_ENTAILMENT = re.compile(r"entail(ment|s|ed)?", re.IGNORECASE)


def recognises(spec: ModelSpec) -> bool:
    if is_default(spec):  # whether or not its config can be had
        return True
    labels = class_labels(read_config(spec))
    return len(labels) > 1 and any(map(_ENTAILMENT.fullmatch, labels))


def load(spec: ModelSpec) -> Factory:
    from lm_eval_stance.backends.encoder.model import Encoder

    return partial(NliPredictor, Encoder(spec, reading=reading_name(spec)))


def entailment_label(labels: Sequence[str]) -> str:
    """What a model calls its class for entailment."""
    return next(filter(_ENTAILMENT.fullmatch, labels))


def stance_labels(labels: Sequence[str]) -> list[str]:
    """A model's classes for entailment, contradiction and neither: the order of the stances."""
    others = [
        each
        for start in ("contradict", "neutral")
        for each in labels
        if each.lower().startswith(start)
    ]
    if len(others) != 2:
        raise StanceError("That reading needs a model with the classes contradiction and neutral.")
    return [entailment_label(labels), *others]


class Question(NamedTuple):
    """What a model is asked of one post. With no rule, its own classes are the stances."""

    premise: str
    hypotheses: dict[str, str]
    rule: Rule | None


def question_for(post: Post, method: Method, reading: Reading) -> Question:
    wording, target = method.wording, tidy(post.target)
    if target == PARENT:
        kind = "event"
    elif target.endswith(("?", "\uff1f")):
        kind = "question"
    elif method.target_field in wording.hypotheses:
        kind = method.target_field
    elif method.words.agree == SUPPORTS_DENIES.agree or target.endswith("\u3002"):
        kind = "claim"
    else:
        kind = "entity"
    asking = reading.asking(kind, wording)
    hypotheses = {
        name: template.format(target=target.removesuffix(".").removesuffix("\u3002"))
        for name, template in asking.hypotheses.items()
        if name != "topic" or method.words.offers_neutral
    }
    premise = premise_of(post, wording, reading.parents)
    if asking.reply:
        parent = _cleaned("".join(split_thread(post.context)[-1:]))[: asking.parent_characters]
        premise = asking.reply.format(statement=_cleaned(post.text), context=parent)
    return Question(premise, hypotheses, asking.rule)


def premise_of(post: Post, wording: Wording, parents: int | None = None) -> str:
    """The post, and after it the nearest posts above it."""
    premise = _cleaned(post.text)
    # The root comes last, as a long premise loses its end.
    for earlier in filter(None, map(_cleaned, split_thread(post.context)[::-1][:parents])):
        premise = wording.reply.format(statement=premise, context=earlier)
    return premise


def _cleaned(text: str) -> str:
    # Every SemEval tweet ends in that tag, which its author did not write.
    return tidy(LINK.sub(" ", text)).removesuffix("#SemST").rstrip()


class NliPredictor(EncoderPredictor):
    """Asks an NLI model whether each post entails some hypotheses."""

    def __init__(self, encoder: "Encoder", method: Method) -> None:
        super().__init__(encoder, method, hypotheses_hash=method.wording.hypotheses_hash)
        self._entailment, identity = entailment_label(encoder.labels), encoder.identity
        self.question = partial(
            question_for,
            method=method,
            reading=reading_named(identity.reading, one_pass=identity.one_pass),
        )
        self._languages = languages_of(identity.model, identity.reading)

    def texts(self, posts: Sequence[Post]) -> Texts:
        """A pair for each hypothesis of each post."""
        asked = list(map(self.question, posts))
        return Texts(
            [each.premise for each in asked for _ in each.hypotheses],
            [hypothesis for each in asked for hypothesis in each.hypotheses.values()],
            of_posts=[len(each.hypotheses) for each in asked],
        )

    def _judge(self, posts: Sequence[Post], scored: Sequence["Scored"]) -> list[Prediction]:
        remaining, predictions = iter(scored), []
        for premise, hypotheses, rule in map(self.question, posts):
            own = list(islice(remaining, len(hypotheses)))
            said = {
                name: log_softmax(self._encoder.labels, each.logits)
                for name, each in zip(hypotheses, own, strict=True)
            }
            found = self._probabilities(said, rule)
            steps = tuple(
                Step(name, f"{premise}\n{hypotheses[name]}", log_likelihoods=said[name])
                for name in said
            )
            shortened = any(each.shortened for each in own)
            predictions.append(
                Prediction(
                    most_likely(found), probabilities=found, shortened=shortened, steps=steps
                )
            )
        return predictions

    def _probabilities(self, said: dict[str, dict[str, float]], rule: Rule | None) -> Probabilities:
        has_neutral = self._method.words.offers_neutral
        if not rule:
            agree, disagree, neutral = (
                math.exp(said["agree"][each]) for each in stance_labels(self._encoder.labels)
            )
            return normalised(
                {"agree": agree, "disagree": disagree, "neutral": neutral * has_neutral}
            )
        log_odds = {
            name: own[self._entailment] - log_sum([own[k] for k in own if k != self._entailment])
            for name, own in said.items()
        }
        return rule.probabilities(log_odds, has_neutral)

    def _fixed_text(self, post: Post) -> str:
        return max(self.question(post).hypotheses.values(), key=len)
