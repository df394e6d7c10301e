"""Turns rows into the token ids that a task would show, and the answer to learn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lm_eval_stance.backends.hf.teaching import Teacher
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.traits import special_tokens
from lm_eval_stance.core.posts import Row
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.runner import Budgets, SchemeRun
from lm_eval_stance.prompts.wording import Wording
from stance_finetune.mix import Drawn

SCHEME = "context_analyze"


@dataclass(frozen=True, slots=True)
class Example:
    prompt: list[int]
    answer: list[int]  # the answer word and the end token: all that the loss covers


def encode(drawn: Sequence[Drawn], model: HarnessModel, wording: Wording) -> list[Example]:
    teacher = Teacher(model)
    examples: dict[Dataset, dict[Row, Example]] = defaultdict(dict)
    distinct: dict[Dataset, dict[Row, None]] = defaultdict(dict)
    for dataset, row in drawn:
        distinct[dataset][row] = None
    for dataset, rows in distinct.items():
        field, words = dataset.target_field, dataset.offered_words
        renderer = Renderer(wording, field, words, special_tokens=special_tokens(model.backend))
        run = SchemeRun(
            wording.steps_of(SCHEME), renderer, model, [row.post for row in rows], Budgets()
        )
        for row, prompt in zip(rows, run.next_request().prompts, strict=True):
            examples[dataset][row] = Example(*teacher.tokens(prompt, words.word_for(row.label)))
    return [examples[dataset][row] for dataset, row in drawn]
