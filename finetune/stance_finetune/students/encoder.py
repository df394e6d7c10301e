"""NLI models and classifiers learn the stance probabilities that their predictors would give.

An NLI model keeps its hypotheses and its own head, and learns through the rule that turns
entailment into a stance. So it starts from all that it knew, and is used as it was before.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

import torch
from torch.nn.functional import logsigmoid

from lm_eval_stance.backends.encoder.model import Encoder
from lm_eval_stance.backends.encoder.packing import Tokens, outputs_of
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.predictors import classifier, nli
from lm_eval_stance.predictors.encoder import EncoderPredictor
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli_readings import Curves, Sides, reading_name, reading_named
from lm_eval_stance.prompts.wording import Wording
from stance_finetune.lora import add_classifier_adapter, unfrozen, widen_heads
from stance_finetune.recipe import Recipe
from stance_finetune.students.student import Batch

_OURS = ("labels", "places", "rules", "offers_neutral")  # the other tensors are for the model
_NEVER = -1e4  # a log-probability. Infinity would make the gradient NaN.


@dataclass(frozen=True, slots=True)
class EncoderExample:
    """One row as an encoder learns it."""

    texts: list[Tokens]
    places: list[int]  # among their outputs, of the agree, disagree and topic hypotheses
    rule: Sequence[float]  # the numbers of an NLI model's `Curves` and of its `Sides`, or zeros
    target: Sequence[float]  # each stance's probability
    offers_neutral: bool

    def __len__(self) -> int:
        return max(len(text["input_ids"]) for text in self.texts)


class EncoderStudent(ABC):
    """What NLI models and classifiers share in training."""

    scheme: str
    chat_template_hash: str | None = None

    def __init__(self, spec: ModelSpec, recipe: Recipe, wording: Wording, seed: int) -> None:
        def adapt(model: Any, new_modules: list[str]) -> Any:
            if spec.adapter:
                return widen_heads(unfrozen(model))
            return widen_heads(add_classifier_adapter(model, recipe, new_modules))

        if recipe.base_dropout:  # which the fast path has none of
            spec = spec.with_defaults(fast_path=False)
        torch.manual_seed(seed)
        reading = reading_name(spec) if self.scheme == nli.SCHEME else None
        self.encoder = Encoder(spec, adapt, reading=reading)
        self.wording, self.model = wording, self.encoder.model
        self.identity, self.seen = self.encoder.identity, self.encoder.seen
        self._smoothing, self._stances = recipe.label_smoothing, set(STANCES)
        self.answers_untrained = bool(spec.adapter) or not self.encoder.has_new_head

    @abstractmethod
    def predictor(self, method: Method) -> EncoderPredictor: ...

    @abstractmethod
    def log_probabilities(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """The log-probability of each stance in each row, from the logits of its texts."""

    @abstractmethod
    def _asked(self, method: Method, row: Row) -> tuple[list[int], Sequence[float]]:
        """An example's `places` and `rule`."""

    def examples(self, method: Method, rows: Sequence[Row]) -> list[EncoderExample]:
        predictor = self.predictor(method)
        if long := [row for row in rows if not predictor.fits(row.post)]:
            raise StanceError(f"The target of row {long[0].id} is too long for this model.")
        texts = self.encoder.tokenize(predictor.texts([row.post for row in rows]))
        remaining, examples = (tokens for tokens, _ in texts), []
        for row in rows:
            places, rule = self._asked(method, row)
            own = list(islice(remaining, 1 if self.encoder.one_pass else len(set(places))))
            target = row.probabilities or self._smoothed(row.label, method)
            examples.append(EncoderExample(own, places, rule, target, method.words.offers_neutral))
        return examples

    def _smoothed(self, label: Stance, method: Method) -> list[float]:
        """A few rows are soon learnt by heart, and the model would then be sure of everything."""
        offered = self._stances & set(method.words.stances.values())
        spread = self._smoothing / len(offered)
        return [(1 - self._smoothing) * (s == label) + spread * (s in offered) for s in STANCES]

    def collate(self, examples: Sequence[EncoderExample]) -> Batch:
        texts = [text for each in examples for text in each.texts]
        return {**self.targets(examples), **self.encoder.padded(texts)}

    def targets(self, examples: Sequence[EncoderExample]) -> Batch:
        outputs = (sum(map(outputs_of, each.texts)) for each in examples)
        starts = torch.tensor([0, *accumulate(outputs)][:-1])
        return {
            "labels": torch.tensor([each.target for each in examples]),
            "places": torch.tensor([each.places for each in examples]) + starts[:, None],
            "rules": torch.tensor([each.rule for each in examples]),
            "offers_neutral": torch.tensor([each.offers_neutral for each in examples]),
        }

    def loss(self, model: Any, batch: Batch) -> torch.Tensor:
        logits = model(**{name: each for name, each in batch.items() if name not in _OURS}).logits
        return self.loss_of_logits(logits.float(), batch)

    def loss_of_logits(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        return -(batch["labels"] * self.log_probabilities(logits, batch)).sum(1).mean()


class NliStudent(EncoderStudent):
    """An NLI model, which learns through its reading's rule."""

    scheme = nli.SCHEME

    def predictor(self, method: Method) -> nli.NliPredictor:
        return nli.NliPredictor(self.encoder, method)

    def log_probabilities(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        """The logarithm of the predictor's probabilities, with a gradient."""
        labels = self.encoder.labels
        entails = labels.index(nli.entailment_label(labels))
        others = [at for at in range(len(labels)) if at != entails]
        log_odds = logits[:, entails] - logits[:, others].logsumexp(1)
        places = batch["places"]
        agree, disagree, topic = log_odds[places].unbind(1)
        stronger = torch.maximum(agree, disagree)
        topic = topic.where(places[:, 2] != places[:, 0], stronger)
        side_at, side_slope, agrees_at, agrees_slope = batch["rules"][:, :4].unbind(1)
        side = side_at + side_slope * (stronger + topic) / 2
        side = side.where(batch["offers_neutral"], -_NEVER)
        agrees = agrees_at + agrees_slope * (agree - disagree)
        sides = [logsigmoid(side) + logsigmoid(agrees), logsigmoid(side) + logsigmoid(-agrees)]
        by_curves = torch.stack([*sides, logsigmoid(-side)], 1)

        weights = batch["rules"][:, 4:].view(-1, 2, 3)
        scores = (
            weights[..., 0] + weights[..., 1] * agree[:, None] + weights[..., 2] * disagree[:, None]
        )
        scores = torch.cat([scores, torch.zeros_like(side)[:, None]], 1)
        if not (has_rule := batch["rules"].any(1, True)).all():
            own = logits[places[:, 0]][:, list(map(labels.index, nli.stance_labels(labels)))]
            scores = scores.where(has_rule, own)
        neutral = scores[:, 2:].where(batch["offers_neutral"][:, None], _NEVER)
        by_scores = torch.cat([scores[:, :2], neutral], 1).log_softmax(1)
        return by_curves.where(batch["rules"][:, :4].any(1, True), by_scores)

    def _asked(self, method: Method, row: Row) -> tuple[list[int], Sequence[float]]:
        """A hypothesis that is not asked has the place of the one for agreeing."""
        _, hypotheses, rule = nli.question_for(
            row.post, method, reading_named(self.identity.reading, one_pass=self.identity.one_pass)
        )
        names = list(hypotheses)
        places = [names.index(n if n in names else "agree") for n in ("agree", "disagree", "topic")]
        curves = [*rule.takes_a_side, *rule.agrees] if isinstance(rule, Curves) else [0.0] * 4
        sides = [*rule.agree, *rule.disagree] if isinstance(rule, Sides) else [0.0] * 6
        return places, curves + sides


class ClassifierStudent(EncoderStudent):
    """A classifier, or a plain encoder with a new head."""

    scheme = classifier.SCHEME

    def __init__(self, spec: ModelSpec, recipe: Recipe, wording: Wording, seed: int) -> None:
        self._meanings, self._inputs = classifier.reading_of(spec)
        super().__init__(spec, recipe, wording, seed)
        self._stances &= set(self._meanings.values())

    def predictor(self, method: Method) -> classifier.Classifier:
        return classifier.Classifier(self.encoder, self._meanings, self._inputs, method)

    def log_probabilities(self, logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        meanings = [self._meanings[label] for label in self.encoder.labels]
        means = torch.tensor([[each == stance for each in meanings] for stance in STANCES])
        by_stance = logits[:, None].where(means.to(logits.device), _NEVER).logsumexp(2)
        sides, neutral = by_stance[:, :2], by_stance[:, 2:]
        neutral = neutral.where(batch["offers_neutral"][:, None], _NEVER)
        # A label that stands for no stance takes probability too, since it gives no answer.
        skipped = logits[:, [at for at, each in enumerate(meanings) if each is None]]
        return torch.cat([sides, neutral, skipped], 1).log_softmax(1)[:, : len(STANCES)]

    def _asked(self, method: Method, row: Row) -> tuple[list[int], Sequence[float]]:
        if row.label not in self._meanings.values():
            raise StanceError(
                f"{self.identity.model} has no label for {row.label}, which row {row.id} has."
            )
        return [0], ()
