"""Shortens a prompt to a model's window without touching its instruction."""

from bisect import bisect_left
from collections.abc import Callable, Mapping

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import join_thread, split_thread
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import PromptStep

# With less of each text than this, a score would say nothing about the model.
FEWEST_CHARACTERS = 40


def fit_prompt(
    renderer: Renderer, step: PromptStep, texts: Mapping[str, str], fits: Callable[[str], bool]
) -> tuple[str, bool]:
    """The fullest prompt that fits, and whether it had to be shortened."""
    all_shots = len(renderer.demonstrations) if step.shows_demonstrations else 0
    for shots in range(all_shots, -1, -1):
        prompt = renderer.render(step, texts, shots)
        if fits(prompt):
            return prompt, shots < all_shots

    thread = split_thread(texts["context"])
    for root in range(1, len(thread)):  # the parent stays
        texts = {**texts, "context": join_thread(thread[root:])}
        if fits(prompt := renderer.render(step, texts, shots=0)):
            return prompt, True

    def capped(characters: int) -> str:
        # One cap for all texts takes from the longest first.
        cut = {name: text[:characters].rstrip() for name, text in texts.items()}
        return renderer.render(step, cut, shots=0)

    caps = range(FEWEST_CHARACTERS, max(map(len, texts.values())))
    first_too_long = bisect_left(caps, True, key=lambda cap: not fits(capped(cap)))
    if first_too_long == 0 and renderer.has_codebook:
        raise StanceError(
            "The model's window is too small for the codebook and a post. Shorten it."
        )
    if first_too_long == 0:
        raise StanceError(
            f"The model's window is too small for the {step.name!r} prompt and its reply. Raise "
            "max_length in --model_args, or lower stance_answer_tokens or stance_reasoning_tokens "
            "in --metadata."
        )
    return capped(caps[first_too_long - 1]), True
