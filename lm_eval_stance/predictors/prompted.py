"""A language model, local or served, under one of the prompt schemes."""

from collections.abc import Sequence
from typing import Any

from lm_eval_stance.backends.checkpoint import check_is_generative, read_config
from lm_eval_stance.backends.lm import traits
from lm_eval_stance.backends.lm.loading import chat_of, load_lm
from lm_eval_stance.backends.lm.model import HarnessModel
from lm_eval_stance.backends.prompted_model import PromptedModel
from lm_eval_stance.backends.server.address import ServerError, ServerOptions, chat_address
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.vocabulary import Vocabulary
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post, rows_hash
from lm_eval_stance.core.prediction import Prediction
from lm_eval_stance.core.records import LikelihoodSource, ModelIdentity
from lm_eval_stance.core.seen import SeenPosts, post_hashes
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.budgets import Budgets, chosen_tokens
from lm_eval_stance.prompts.language_model import WORD_TOKENS
from lm_eval_stance.prompts.runner import SchemeRun
from lm_eval_stance.prompts.schemes import shows_demonstrations

SCHEME = None


def recognises(_: ModelSpec) -> bool:
    return True


def load(spec: ModelSpec, lm: Any = None) -> Factory:
    """Loads a language model, and gives what makes a predictor of it.

    `lm` is an lm-eval model, if one is loaded already.
    """
    if server := spec.server:
        return lambda method: PromptedPredictor(_served(spec, server, method), method)
    if is_ours := lm is None:
        check_is_generative(spec.name, read_config(spec))
        lm = load_lm(spec)
    chat = chat_of(spec, lm)

    def make(method: Method) -> PromptedPredictor:
        gen_kwargs, in_chunks = method.gen_kwargs, method.in_chunks
        if traits.is_known_server(traits.uncached(lm)):
            from lm_eval_stance.backends.server.harness_model import HarnessServedModel

            served = HarnessServedModel(
                lm,
                chat,
                spec,
                method.saved_replies,
                gen_kwargs=gen_kwargs,
                in_chunks=in_chunks,
                is_ours=is_ours,
            )
            return PromptedPredictor(served, method)
        if gen_kwargs and traits.is_hf(lm):
            from transformers import set_seed

            set_seed(1234)  # lm-eval's, in case they ask for sampling
        model = HarnessModel(lm, chat, spec, gen_kwargs=gen_kwargs, quiet=in_chunks)
        return PromptedPredictor(model, method)

    return make


def _served(spec: ModelSpec, server: str, method: Method) -> PromptedModel:
    from lm_eval_stance.backends.server.model import ServedModel  # its client is slow to import

    model = ServedModel(
        ModelIdentity(spec.name, spec.backend, dict(spec.args), server, apply_chat_template=True),
        chat_address(server),
        ServerOptions.of(spec.args),
        method.saved_replies,
        gen_kwargs=method.gen_kwargs,
        in_chunks=method.in_chunks,
    )
    if method.constrained and not method.scheme.endswith("_ll"):
        model.constrain(list(method.words.stances))
    return model


class PromptedPredictor:
    """Runs a prompt scheme on a model that writes text."""

    def __init__(self, model: PromptedModel, method: Method) -> None:
        self._model, self._method = model, method
        self._likelihood = method.scheme.endswith("_ll")
        is_chat, usual = model.identity.apply_chat_template, None
        if (given := model.identity.model_args.get("max_gen_toks")) is not None:
            # It is meant for every task of a run, so it gives way to the window.
            usual = chosen_tokens("max_gen_toks", given)
            usual = min(usual, model.window // 2) if model.window else usual
        self._budgets = Budgets.of(
            method.protocol,
            method.answer_tokens or usual,
            method.reasoning_tokens or usual,
            thinks=model.thinking.expected,
            window=model.window,
        )
        self._renderer = method.renderer(model.special_tokens, is_chat=is_chat)
        self.cannot_read = Vocabulary(model.tokenizer).cannot_read
        self.identity, self.seen = model.identity, model.seen
        self.posts_at_once = model.posts_at_once
        shown = method.demonstrations if shows_demonstrations(method.steps) else ()
        if shown:
            self.seen |= SeenPosts(hashes=post_hashes(r.text for r in shown)) | method.labeller_saw
        source = self._likelihood_source()
        self.record = method.record(
            probabilities=source is not None,
            likelihood=self._likelihood,
            demonstrations_hash=rows_hash(shown) if shown else None,
            protocol=method.protocol,
            fewshot_as_multiturn=bool(shown and method.in_turns and is_chat),
            answer_tokens=self._budgets.answer.first,
            reasoning_tokens=self._budgets.reasoning.first,
            likelihood_source=source,
            request_settings=model.request_settings(
                WORD_TOKENS if self._likelihood else self._budgets.answer.first
            ),
        )

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        return self.start(posts).finish() if posts else []

    def start(self, posts: Sequence[Post]) -> SchemeRun:
        """Begins a run whose first step lm-eval sends itself."""
        return SchemeRun(
            self._method.steps,
            self._renderer,
            self._model,
            posts,
            self._budgets,
            likelihood=self._likelihood,
            part_of_a_job=self._method.in_chunks,
        )

    def _likelihood_source(self) -> LikelihoodSource | None:
        if not self._likelihood and not self._method.probabilities:
            return None
        try:
            return self._model.prepare(
                list(self._method.words.stances), likelihood=self._likelihood
            )
        except StanceError as error:
            if self._likelihood or isinstance(error, ServerError):
                raise
            return None
