"""Runs a method's schemes on some posts, and sets aside the posts that a model cannot read."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from lm_eval_stance.backends import adapters, traits
from lm_eval_stance.backends.checks import check_likelihoods
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.evaluation.settings import token_budgets
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.prompts.answers import extract_word
from lm_eval_stance.prompts.language_model import Reply
from lm_eval_stance.prompts.runner import SchemeRun, Transcript
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.tables.layout import TableRow

MOST_CHARACTERS = 10_000
TOO_LONG, UNKNOWN_TOKENS = "too long", "unknown tokens"
_SHOWN_CHARACTERS = 200
_NOT_LANGUAGE = re.compile(r"@\w+|&\w+;", re.ASCII)


class Vote(NamedTuple):
    """One scheme's answer. Saved as a JSON list, so the order is part of the progress format."""

    label: Stance | None
    word: str
    probabilities: list[float] | None  # in the order of STANCES
    shortened: bool


# A vote for each scheme, or why the model was not asked.
Result = list[Vote] | str


class Labeller:
    def __init__(self, model: HarnessModel, method: Method) -> None:
        self.model, self._method = model, method
        self.adapters = adapters.running_adapters(model.backend)
        self.seen = method.seen
        for adapter in self.adapters:
            self.seen |= adapter.seen
            if problem := adapters.mismatch(adapter, model):
                raise StanceError(problem)
        self.gives_probabilities = self._can_score()
        asked = {"answer": method.answer_tokens, "reasoning": method.reasoning_tokens}
        given = {f"stance_{kind}_tokens": n for kind, n in asked.items() if n is not None}
        self.budgets = token_budgets(given, {}, model.thinking.expected, model.window)
        self._renderer = method.renderer(traits.special_tokens(model.backend))
        self._tokenizer: Any = traits.tokenizer_of(model.backend)
        self._is_unknown = cache(self._tokenizer_lacks)

    def label(self, rows: Sequence[TableRow]) -> list[Result]:
        posts, refusals = [row.post for row in rows], list(map(self._refusal, rows))
        asked = list(dict.fromkeys(p for p, why in zip(posts, refusals, strict=True) if not why))
        by_scheme = [self._votes(name, asked) for name in self._method.schemes] if asked else []
        votes = dict(zip(asked, map(list, zip(*by_scheme, strict=True)), strict=True))
        return [why or votes[post] for post, why in zip(posts, refusals, strict=True)]

    def _can_score(self) -> bool:
        method = self._method
        needed = method.calibrate or any(name.endswith("_ll") for name in method.schemes)
        if not needed and not method.probabilities:
            return False
        try:
            check_likelihoods(self.model.backend, self.model.thinking)
        except StanceError as error:
            if needed:
                raise StanceError(
                    "Calibration and the _ll schemes need likelihoods, which this backend does not "
                    "give, or which mean nothing for a model that thinks first."
                ) from error
            return False
        return True

    def _votes(self, name: str, posts: list[Post]) -> list[Vote]:
        run = SchemeRun(
            SCHEMES[name.removesuffix("_ll")],
            self._renderer,
            self.model,
            posts,
            self.budgets,
            likelihood=name.endswith("_ll"),
            part_of_a_job=True,
        )
        return list(map(self._vote, run.finish(with_probabilities=self.gives_probabilities)))

    def _vote(self, transcript: Transcript) -> Vote:
        answer, label = list(transcript.steps.values())[-1], transcript.label
        if isinstance(answer, Reply):
            word = extract_word(answer.visible) or answer.output.strip()[:_SHOWN_CHARACTERS]
        else:
            offered = self._method.answer_words.stances
            word = max((w for w in offered if offered[w] == label), key=answer.by_word.__getitem__)
        found = transcript.probabilities
        in_order = [found[stance] for stance in STANCES] if found else None
        return Vote(label, word, in_order, transcript.shortened)

    def _refusal(self, row: TableRow) -> str | None:
        if refusal := refusal_by_any_model(row):
            return refusal
        post = row.post
        return UNKNOWN_TOKENS if any(map(self._mostly_unknown, (post.text, post.target))) else None

    def _mostly_unknown(self, text: str) -> bool:
        """By letters, since a whole Chinese sentence can become a single unknown token."""
        if text.isascii() or getattr(self._tokenizer, "unk_token_id", None) is None:
            return False
        text = _NOT_LANGUAGE.sub(" ", LINK.sub(" ", text))
        words = re.findall(r"[^\W\d_]+", text) or text.split()
        lost = sum(len(word) for word in words if any(map(self._is_unknown, word)))
        return lost > sum(map(len, words)) / 2

    def _tokenizer_lacks(self, character: str) -> bool:
        tokens = self._tokenizer.encode(character, add_special_tokens=False)
        return self._tokenizer.unk_token_id in tokens


def refusal_by_any_model(row: TableRow) -> str | None:
    post = row.post
    too_long = max(map(len, (post.text, post.target, post.context))) > MOST_CHARACTERS
    return row.missing or (TOO_LONG if too_long else None)
