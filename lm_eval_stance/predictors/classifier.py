"""A classifier whose labels are stances."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lm_eval_stance.backends.adapters.files import stored_record
from lm_eval_stance.backends.checkpoint import class_labels, lacks_head, read_config
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post, Texts
from lm_eval_stance.core.prediction import UNREADABLE, Prediction, Step, most_likely, normalised
from lm_eval_stance.core.seen import UNKNOWN_SEEN
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.predictors.encoder import EncoderPredictor, log_softmax
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli import premise_of
from lm_eval_stance.prompts.text import tidy
from lm_eval_stance.tables.label_reader import LabelReader

if TYPE_CHECKING:
    from lm_eval_stance.backends.encoder.model import Encoder, Scored

SCHEME = "classifier"
_INPUTS = ("text+target", "target+text", "text", "thread+target")


def recognises(spec: ModelSpec) -> bool:
    return bool(class_labels(read_config(spec)) or (spec.adapter and lacks_head(spec)))


def load(spec: ModelSpec) -> Factory:
    reading = reading_of(spec)
    from lm_eval_stance.backends.encoder.model import Encoder

    return partial(Classifier, Encoder(spec), *reading)


def reading_of(spec: ModelSpec) -> tuple[dict[str, Stance | None], str]:
    """What its labels mean, and how it is given a post."""
    # Nothing says in which order another trainer's head has the stances.
    if spec.adapter and lacks_head(spec) and not stored_record(spec.adapter):
        raise StanceError(
            f"{spec.name} has no stance head, and stance finetune did not train {spec.adapter}. "
            "Merge that adapter into the model, save it with its labels, and give that as --model."
        )
    own_names, reader = class_labels(read_config(spec)), LabelReader(spec.label_map)
    names = own_names or STANCES
    meanings = {name: reader.read(name) for name in names}
    reader.check(spec.name, f"If it classifies stance, give --label-map {names[0]}=agree,...")
    if len(set(meanings.values()) - {None}) < 2:
        raise StanceError(f"The labels of {spec.name} must stand for at least two stances.")
    inputs = spec.args.get("inputs", "text+target" if own_names else "thread+target")
    if inputs not in _INPUTS:
        raise StanceError(f"inputs must be one of {', '.join(_INPUTS)}, not {inputs!r}.")
    return meanings, inputs


class Classifier(EncoderPredictor):
    """A model that was trained to give a stance directly."""

    def __init__(
        self, encoder: "Encoder", meanings: dict[str, Stance | None], inputs: str, method: Method
    ) -> None:
        super().__init__(
            encoder, method, label_map={name: each or "skip" for name, each in meanings.items()}
        )
        self._meanings, self._inputs = meanings, inputs
        if not encoder.has_new_head:
            # Someone trained it on stance, and it does not say on which posts.
            self.identity = replace(self.identity, training_data="unknown")
            self.seen |= UNKNOWN_SEEN

    def texts(self, posts: Sequence[Post]) -> Texts:
        texts, targets = [tidy(post.text) for post in posts], [tidy(post.target) for post in posts]
        if self._inputs == "thread+target":
            texts = [premise_of(post, self._method.wording) for post in posts]
        if self._inputs == "target+text":
            return Texts(targets, texts, "only_second")
        return Texts(texts, None if self._inputs == "text" else targets)

    def _judge(self, posts: Sequence[Post], scored: Sequence["Scored"]) -> list[Prediction]:
        firsts, seconds, *_ = self.texts(posts)
        predictions = []
        for at, (logits, shortened) in enumerate(scored):
            by_label = log_softmax(self._encoder.labels, logits)
            read = f"{firsts[at]}\n{seconds[at]}" if seconds else firsts[at]
            step = Step(SCHEME, read, log_likelihoods=by_label)
            predictions.append(replace(self._read(by_label), shortened=shortened, steps=(step,)))
        return predictions

    def _read(self, by_label: dict[str, float]) -> Prediction:
        best = max(by_label, key=by_label.__getitem__)
        if self._meanings[best] is None:
            return Prediction(None, UNREADABLE, best)
        weights, offered = dict.fromkeys(STANCES, 0.0), self._method.words.stances.values()
        for name, stance in self._meanings.items():
            if stance and stance in offered:
                weights[stance] += math.exp(by_label[name])
        stance = most_likely(weights)
        word = max((n for n in by_label if self._meanings[n] == stance), key=by_label.__getitem__)
        return Prediction(stance, word=word, probabilities=normalised(weights))

    def _fixed_text(self, post: Post) -> str:
        return post.target
