"""How much a scheme will ask of a model, worked out without the model."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.budgets import EXPLAINING_TOKENS, THINKING_TOKENS, Budgets
from lm_eval_stance.prompts.language_model import WORD_TOKENS

SAMPLE_ROWS = 200
THINKING_NOTE = (
    f"A model that thinks may write {THINKING_TOKENS:,} more tokens for each generation. "
    f"A reply with no verdict is made again with up to {EXPLAINING_TOKENS}, and then followed up."
)


@dataclass(frozen=True)
class Size:
    """The requests and tokens that some work will take. Sizes add up."""

    rows: int = 0
    generations: int = 0
    scorings: int = 0
    prompt_tokens: int = 0  # without the earlier outputs that a later step is shown
    most_prompt_tokens: int = 0  # with each of those at its full budget
    most_output_tokens: int = 0  # without any thinking

    def __add__(self, other: Self) -> "Size":
        return Size(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def tokens_shown(self) -> str:
        fewest, most = self.prompt_tokens, self.most_prompt_tokens
        return f"{fewest:,} to {most:,}" if most > fewest else f"{fewest:,}"


class Sizer:
    """Estimates work with a model's tokenizer alone."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.is_rough = False  # it has had to take a token as four characters

    @cached_property
    def _count_tokens(self) -> Callable[[str], int]:
        from lm_eval_stance.backends.lm.loading import token_counter

        counter = token_counter(self._spec)
        self.is_rough = counter is None
        return counter or (lambda prompt: len(prompt) // 4)

    def estimate(self, method: Method, sample: Sequence[Post], rows: int) -> Size:
        """Tokens are counted on `sample`, and scaled up to `rows`."""
        steps = method.wording.schemes.get(method.scheme.removesuffix("_ll"))
        if steps is None:  # it is not prompted
            return Size(rows)
        renderer, counted = method.renderer(), 0
        for step in steps:
            blank = dict.fromkeys(step.reads, "")
            prompts = (renderer.render(step, renderer.free_texts(step, p, blank)) for p in sample)
            counted += sum(map(self._count_tokens, prompts))
        tokens = round(counted * rows / max(len(sample), 1))
        budgets = Budgets.of(method.protocol, method.answer_tokens, method.reasoning_tokens)
        quoted = budgets.reasoning.first * sum(len(step.reads) for step in steps)
        scorings = rows if method.scheme.endswith("_ll") else 0
        written = budgets.reasoning.first * (len(steps) - 1) + (
            WORD_TOKENS if scorings else budgets.answer.first
        )
        generations = rows * len(steps) - scorings
        return Size(rows, generations, scorings, tokens, tokens + rows * quoted, rows * written)
