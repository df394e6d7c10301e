"""How much a scheme will ask of a model, worked out without the model."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from lm_eval_stance.core.posts import Post
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.runner import Budgets
from lm_eval_stance.prompts.schemes import Scheme

SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Size:
    rows: int = 0
    generations: int = 0
    scorings: int = 0
    prompt_tokens: int = 0  # without the earlier outputs that a later step is shown
    most_prompt_tokens: int = 0  # with each of those at its full budget

    def __add__(self, other: Self) -> "Size":
        return Size(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def tokens_shown(self) -> str:
        fewest, most = self.prompt_tokens, self.most_prompt_tokens
        return f"{fewest:,}" + f" to {most:,}" * (most > fewest)


def rough_token_count(prompt: str) -> int:
    return len(prompt) // 4


def estimate(
    scheme: Scheme,
    renderer: Renderer,
    sample: Sequence[Post],
    rows: int,
    *,
    likelihood: bool,
    budgets: Budgets,
    count_tokens: Callable[[str], int],
) -> Size:
    """Tokens are counted on `sample`, and scaled up to `rows`."""
    counted = sum(
        count_tokens(renderer.render(step, renderer.free_texts(step, post, blank)))
        for step in scheme
        for blank in [dict.fromkeys(step.reads, "")]
        for post in sample
    )
    tokens = round(counted * rows / max(len(sample), 1))
    quoted = rows * budgets.reasoning * sum(len(step.reads) for step in scheme)
    return Size(rows, rows * (len(scheme) - likelihood), rows * likelihood, tokens, tokens + quoted)
