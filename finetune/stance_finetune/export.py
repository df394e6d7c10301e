"""The trainer's prompts and answer words, as a file for another trainer."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from lm_eval_stance.core.files import replacing
from lm_eval_stance.datasets.quick import QUICK_SCHEME
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.language_model import Conversation, messages_of
from lm_eval_stance.prompts.wording import Wording
from stance_finetune.mix import Drawn, Pool, all_rows, in_order_shown
from stance_finetune.recipe import Recipe


def exported_rows(pool: Pool, recipe: Recipe | None, seed: int) -> list[Drawn]:
    """Every row once, shuffled. With a recipe, those that it would show, in its order."""
    rows, rng = all_rows(pool), random.Random(seed)
    return in_order_shown(rows, recipe, rng) if recipe else rng.sample(rows, len(rows))


def write_examples(rows: list[Drawn], wording: Wording, path: Path, *, chat: bool) -> None:
    """Writes each row as the prompt and the answer that our trainer would learn from."""
    with replacing(path) as staged, staged.open("w", encoding="utf-8") as file:
        for prompt, word in _examples(rows, wording):
            # The space is the one that a task expects between a plain prompt and its answer.
            line: object = {"prompt": prompt, "completion": f" {word}"}
            if chat:
                line = {"messages": messages_of(Conversation.of([prompt, word]))}
            file.write(json.dumps(line) + "\n")


def _examples(rows: list[Drawn], wording: Wording) -> Iterator[tuple[str, str]]:
    steps = wording.steps_of(QUICK_SCHEME)
    renderers = {
        each: Method(QUICK_SCHEME, each.offered_words, each.target_field, wording).renderer()
        for each in dict(rows)
    }
    for dataset, row in rows:
        yield renderers[dataset].first_prompt(steps, row.post), dataset.words.word_for(row.label)
