"""A language model learns to write the answer word, after the tokens that a task would show."""

from collections.abc import Sequence
from typing import Any

import torch

from lm_eval_stance.backends.adapters.loaded import chat_template_hash
from lm_eval_stance.backends.hf.teaching import Teacher
from lm_eval_stance.backends.lm.loading import chat_of, load_lm
from lm_eval_stance.backends.lm.model import HarnessModel
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.prompted import PromptedPredictor
from lm_eval_stance.prompts.budgets import Budgets
from lm_eval_stance.prompts.runner import SchemeRun
from lm_eval_stance.prompts.wording import Wording
from stance_finetune.lora import add_adapter, unfrozen
from stance_finetune.recipe import Recipe
from stance_finetune.students.answer_loss import AnswerExample, answer_loss, collate
from stance_finetune.students.student import Batch

SCHEME = "context_analyze"


class GenerativeStudent:
    """A prompted model, which learns to write the answer word."""

    scheme, answers_untrained = SCHEME, True

    def __init__(self, spec: ModelSpec, recipe: Recipe, wording: Wording, seed: int) -> None:
        lm = load_lm(spec)
        asked = self._asked = HarnessModel(lm, chat_of(spec, lm), spec, quiet=True)
        if asked.thinking.expected:
            raise StanceError(
                "This model thinks before it answers, and there is no thinking to train it on. "
                "Pass --model-args enable_thinking=False, here and when you evaluate."
            )
        self.wording, self.identity, self.seen = wording, asked.identity, asked.seen
        self.chat_template_hash = chat_template_hash(asked.backend, asked.chat)
        torch.manual_seed(seed)
        loaded = asked.backend.model
        self.model = unfrozen(loaded) if spec.adapter else add_adapter(loaded, recipe)

    def predictor(self, method: Method) -> PromptedPredictor:
        return PromptedPredictor(self._asked, method)

    def examples(self, method: Method, rows: Sequence[Row]) -> list[AnswerExample]:
        renderer, teacher = method.renderer(self._asked.special_tokens), Teacher(self._asked)
        run = SchemeRun(
            method.steps, renderer, self._asked, [row.post for row in rows], Budgets.of()
        )
        return [
            AnswerExample(*teacher.tokens(prompt, method.words.word_for(row.label)))
            for row, prompt in zip(rows, run.next_request().prompts, strict=True)
        ]

    def collate(self, examples: Sequence[AnswerExample]) -> Batch:
        return collate(examples, encoder_decoder=self.model.config.is_encoder_decoder)

    def loss(self, model: Any, batch: Batch) -> torch.Tensor:
        return answer_loss(model, self.model.get_base_model(), batch)
