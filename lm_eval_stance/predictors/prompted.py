"""A language model, local or served, under one of the prompt schemes."""

from collections.abc import Sequence
from typing import Any

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.checkpoint import check_is_generative, read_config
from lm_eval_stance.backends.checks import check_likelihoods
from lm_eval_stance.backends.loading import chat_of, load_lm
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.vocabulary import Vocabulary
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post, rows_hash
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.core.seen import SeenPosts, post_hashes
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.runner import Budgets, SchemeRun
from lm_eval_stance.prompts.schemes import steps_of

SCHEME = None


def recognises(_: ModelSpec) -> bool:
    return True


def load(spec: ModelSpec, lm: Any = None) -> Factory:
    """`lm` is an lm-eval model, if one is loaded already."""
    if lm is None:
        check_is_generative(spec.name, read_config(spec))
        lm = load_lm(spec)
    chat = chat_of(spec, lm)

    def make(method: Method) -> PromptedPredictor:
        if method.gen_kwargs and traits.is_hf(lm):
            from transformers import set_seed

            set_seed(1234)  # lm-eval's, in case they ask for sampling
        model = HarnessModel(lm, chat, spec, gen_kwargs=method.gen_kwargs, quiet=method.in_chunks)
        return PromptedPredictor(model, method)

    return make


class PromptedPredictor:
    def __init__(self, model: HarnessModel, method: Method) -> None:
        self._model, self._method = model, method
        backend, self._likelihood = model.backend, method.scheme.endswith("_ll")
        self._budgets = Budgets.of(
            method.answer_tokens, method.reasoning_tokens, model.thinking.expected, model.window
        )
        self._renderer = method.renderer(traits.special_tokens(backend))
        self.cannot_read = Vocabulary(traits.tokenizer_of(backend)).cannot_read
        self.posts_at_once = 64 if traits.is_hf(backend) and backend.device.type == "cpu" else 512
        self.identity, self.seen = model.identity, model.seen
        shows_any = any(step.shows_demonstrations for step in steps_of(method.scheme))
        shown = method.demonstrations if shows_any else ()
        if shown:
            self.seen |= SeenPosts(hashes=post_hashes(r.text for r in shown)) | method.labeller_saw
        self.record = method.record(
            probabilities=self._can_score(),
            likelihood=self._likelihood,
            demonstrations_hash=rows_hash(shown) if shown else None,
            answer_tokens=self._budgets.answer,
            reasoning_tokens=self._budgets.reasoning,
        )

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        return (
            self.start(posts).finish(with_probabilities=self.record.probabilities) if posts else []
        )

    def start(self, posts: Sequence[Post]) -> SchemeRun:
        """For lm-eval, which sends the first step itself."""
        return SchemeRun(
            steps_of(self._method.scheme),
            self._renderer,
            self._model,
            posts,
            self._budgets,
            likelihood=self._likelihood,
            part_of_a_job=self._method.in_chunks,
        )

    def _can_score(self) -> bool:
        if not self._likelihood and not self._method.probabilities:
            return False
        try:
            check_likelihoods(self._model.backend, self._model.thinking)
        except StanceError:
            if self._likelihood:
                raise
            return False
        return True
