"""An NLI model, which says whether a text entails a hypothesis such as "This text opposes X"."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from lm_eval_stance.backends.checkpoint import class_labels, read_config
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import Post, Texts, split_thread
from lm_eval_stance.core.prediction import Prediction, Probabilities, Step, most_likely
from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.predictors.defaults import is_default
from lm_eval_stance.predictors.encoder import EncoderPredictor, log_softmax, log_sum
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.text import tidy
from lm_eval_stance.prompts.wording import Wording

if TYPE_CHECKING:
    from lm_eval_stance.backends.encoder.model import Encoder, Scored

SCHEME = "nli"

# The intercept and slope of two logistic curves. docs/predictors.md says how they were fitted.
TAKES_A_SIDE = 1.14, 0.33
AGREES = 0.35, 0.24
_ENTAILMENT = re.compile(r"entail(ment|s|ed)?", re.IGNORECASE)


def recognises(spec: ModelSpec) -> bool:
    if is_default(spec):  # whether or not its config can be had
        return True
    labels = class_labels(read_config(spec))
    return len(labels) > 1 and any(map(_ENTAILMENT.fullmatch, labels))


def load(spec: ModelSpec) -> Factory:
    from lm_eval_stance.backends.encoder.model import Encoder

    return partial(NliPredictor, Encoder(spec, pairs=True))


def entailment_label(labels: Sequence[str]) -> str:
    return next(filter(_ENTAILMENT.fullmatch, labels))


def stance_probabilities(log_odds: Mapping[str, float], has_neutral: bool = True) -> Probabilities:
    """Each stance's probability, from each hypothesis's log-odds of entailment.

    A post seldom entails a stance outright, so weak evidence counts: going by the likelier class
    would call most posts neutral.
    """

    def curve(intercept_and_slope: tuple[float, float], value: float) -> float:
        intercept, slope = intercept_and_slope
        return (1 + math.tanh((intercept + slope * value) / 2)) / 2

    stronger, takes_a_side = max(log_odds["agree"], log_odds["disagree"]), 1.0
    if has_neutral:
        takes_a_side = curve(TAKES_A_SIDE, (stronger + log_odds.get("topic", stronger)) / 2)
    agrees = curve(AGREES, log_odds["agree"] - log_odds["disagree"])
    return {
        "agree": takes_a_side * agrees,
        "disagree": takes_a_side * (1 - agrees),
        "neutral": 1 - takes_a_side,
    }


def texts_for(post: Post, method: Method) -> tuple[str, dict[str, str]]:
    """The premise, and the hypotheses by name."""
    wording, target = method.wording, tidy(post.target)
    if target.endswith(("?", "\uff1f")):
        kind = "question"
    elif method.target_field in wording.hypotheses:
        kind = method.target_field
    elif method.words.agree == SUPPORTS_DENIES.agree or target.endswith("\u3002"):
        kind = "claim"
    else:
        kind = "entity"
    hypotheses = {
        name: template.format(target=target.removesuffix(".").removesuffix("\u3002"))
        for name, template in wording.hypotheses[kind].items()
        if name != "topic" or method.words.offers_neutral
    }
    return premise_of(post, wording), hypotheses


def premise_of(post: Post, wording: Wording) -> str:
    premise = _cleaned(post.text)
    # The root comes last, as a long premise loses its end.
    for earlier in filter(None, map(_cleaned, reversed(split_thread(post.context)))):
        premise = wording.reply.format(statement=premise, context=earlier)
    return premise


def _cleaned(text: str) -> str:
    # Every SemEval tweet ends in that tag, which its author did not write.
    return tidy(LINK.sub(" ", text)).removesuffix("#SemST").rstrip()


class NliPredictor(EncoderPredictor):
    def __init__(self, encoder: "Encoder", method: Method) -> None:
        super().__init__(encoder, method, hypotheses_hash=method.wording.hypotheses_hash)
        self._entailment = entailment_label(encoder.labels)

    def texts(self, posts: Sequence[Post]) -> Texts:
        """A pair for each hypothesis of each post."""
        asked = [texts_for(post, self._method) for post in posts]
        return Texts(
            [premise for premise, hypotheses in asked for _ in hypotheses],
            [each for _, hypotheses in asked for each in hypotheses.values()],
            of_posts=[len(hypotheses) for _, hypotheses in asked],
        )

    def _judge(self, posts: Sequence[Post], scored: Sequence["Scored"]) -> list[Prediction]:
        remaining, predictions = iter(scored), []
        for post in posts:
            premise, hypotheses = texts_for(post, self._method)
            own, log_odds, steps = list(islice(remaining, len(hypotheses))), {}, []
            for (name, hypothesis), (logits, _) in zip(hypotheses.items(), own, strict=True):
                by_label = log_softmax(self._encoder.labels, logits)
                steps.append(Step(name, f"{premise}\n{hypothesis}", log_likelihoods=by_label))
                others = [value for label, value in by_label.items() if label != self._entailment]
                log_odds[name] = by_label[self._entailment] - log_sum(others)
            found = stance_probabilities(log_odds, self._method.words.offers_neutral)
            shortened = any(each.shortened for each in own)
            predictions.append(
                Prediction(
                    most_likely(found), probabilities=found, shortened=shortened, steps=tuple(steps)
                )
            )
        return predictions

    def _fixed_text(self, post: Post) -> str:
        return max(texts_for(post, self._method)[1].values(), key=len)
