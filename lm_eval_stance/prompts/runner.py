"""Runs a scheme's steps in order, each over all posts at once. Every scheme is run here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from lm_eval_stance.core import prediction
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import (
    CUT_OFF,
    UNREADABLE,
    Prediction,
    Probabilities,
    most_likely,
    normalised,
)
from lm_eval_stance.core.stances import STANCES, AnswerWords
from lm_eval_stance.prompts.answers import read_answer, read_cut_answer, shown_start
from lm_eval_stance.prompts.fitting import FEWEST_CHARACTERS, fit_prompt
from lm_eval_stance.prompts.language_model import WORD_TOKENS, Generation, Model, Reply, Scoring
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import Scheme, Step

THINKING_TOKENS = 2048
_HANDFUL = 8


@dataclass(frozen=True)
class Budgets:
    """New tokens for each kind of step."""

    answer: int = 50
    reasoning: int = 256
    # For a row on which a served model thinks, though it did not on a trivial prompt.
    answer_spare: int = 0
    reasoning_spare: int = 0

    @classmethod
    def of(
        cls,
        answer: int | None,
        reasoning: int | None,
        thinks: bool = False,
        window: int | None = None,
    ) -> Self:
        """Only a default is raised for a model that thinks."""

        def raised(default: int) -> int:
            most = default + THINKING_TOKENS if thinks else default
            return max(default, min(most, window // 2)) if window else most

        spares = (0 if chosen or thinks else THINKING_TOKENS for chosen in (answer, reasoning))
        return cls(answer or raised(cls.answer), reasoning or raised(cls.reasoning), *spares)


@dataclass
class _Transcript:
    post: Post
    steps: list[prediction.Step] = field(default_factory=list)
    visible: dict[str, str] = field(default_factory=dict)  # each output, less its thinking
    shortened: bool = False

    @property
    def has_gap(self) -> bool:
        return bool(self.steps and self.steps[-1].gap)


class SchemeRun:
    """Call `finish`. A caller that must send a step itself uses `next_request` and `record`."""

    def __init__(
        self,
        scheme: Scheme,
        renderer: Renderer,
        model: Model,
        posts: Sequence[Post],
        budgets: Budgets,
        *,
        likelihood: bool = False,
        part_of_a_job: bool = False,
    ) -> None:
        """If `posts` are only part of a job, a handful of them cannot stop it."""
        self._tolerated_unfinished = max(len(posts) / 2, _HANDFUL if part_of_a_job else 0)
        self._pending = list(scheme)
        self._answer_step = scheme[-1]
        self._renderer = renderer
        self._model = model
        self._budgets = budgets
        self._likelihood = likelihood
        self._transcripts = [_Transcript(post) for post in posts]
        # A later step that cannot fit is refused now, not after hours of earlier ones.
        for step in scheme[1:] if posts else ():
            self._prompt(step, posts[0], dict.fromkeys(step.reads, "word " * FEWEST_CHARACTERS))

    def next_request(self) -> Generation | Scoring:
        step = self._pending[0]
        prompts = []
        for transcript in self._going_on:
            prompt, shortened = self._prompt(step, transcript.post, transcript.visible)
            transcript.shortened |= shortened
            prompts.append(prompt)
        words, spare = list(self._renderer.words.stances), self._budgets.answer_spare
        if self._is_scored(step):
            return Scoring(step.name, prompts, words, spare)
        if step is not self._answer_step:
            words, spare = [], self._budgets.reasoning_spare
        stop = self._renderer.stop_strings(step)
        return Generation(step.name, prompts, self._new_tokens(step), stop, spare, words)

    def record(self, results: Sequence[Reply]) -> None:
        step = self._pending.pop(0)
        unfinished = sum(result.unfinished for result, _ in results)
        if unfinished > self._tolerated_unfinished:
            kind = "answer" if step is self._answer_step else "reasoning"
            raise StanceError(
                f"The model was still thinking after {self._new_tokens(step)} tokens on "
                f"{unfinished} of {len(results)} rows of the {step.name!r} step. Raise "
                f"stance_{kind}_tokens in --metadata (--{kind}-tokens for stance label), or turn "
                "thinking off."
            )
        for transcript, (result, visible) in zip(self._going_on, results, strict=True):
            transcript.steps.append(result)
            transcript.visible[step.name] = visible

    def finish(self) -> list[Prediction]:
        while self._pending:
            self.record(self._model.run(self.next_request()))
        return [
            replace(self._answer(each), shortened=each.shortened, steps=tuple(each.steps))
            for each in self._transcripts
        ]

    @property
    def _going_on(self) -> list[_Transcript]:
        return [transcript for transcript in self._transcripts if not transcript.has_gap]

    def _answer(self, transcript: _Transcript) -> Prediction:
        words, last = self._renderer.words, transcript.steps[-1]
        if last.gap or last.unfinished:
            return Prediction(None, last.gap or CUT_OFF, last.error or shown_start(last.output))
        by_word = last.log_likelihoods
        probabilities = stance_probabilities(by_word, words) if by_word else None
        if not self._likelihood:
            read = read_cut_answer if last.cut_off else read_answer
            found = read(transcript.visible[last.name], last.output)
            return replace(found, probabilities=probabilities)
        if not by_word or not probabilities:  # a server listed none of the words
            return Prediction(None, UNREADABLE, shown_start(last.output))
        stance = most_likely(probabilities)
        word = max((w for w in by_word if words.stances[w] == stance), key=by_word.__getitem__)
        return Prediction(stance, word=word, probabilities=probabilities)

    def _is_scored(self, step: Step) -> bool:
        return self._likelihood and step is self._answer_step

    def _new_tokens(self, step: Step) -> int:
        if self._is_scored(step):
            return WORD_TOKENS
        return self._budgets.answer if step is self._answer_step else self._budgets.reasoning

    def _prompt(self, step: Step, post: Post, earlier: Mapping[str, str]) -> tuple[str, bool]:
        texts = self._renderer.free_texts(step, post, earlier)
        new_tokens = self._new_tokens(step)
        return fit_prompt(
            self._renderer, step, texts, lambda prompt: self._model.fits(prompt, new_tokens)
        )


def stance_probabilities(log_likelihoods: Mapping[str, float], words: AnswerWords) -> Probabilities:
    """Each stance's share of the answer words' probability."""
    best = max(log_likelihoods.values())
    weights = dict.fromkeys(STANCES, 0.0)
    for word, stance in words.stances.items():
        weights[stance] += math.exp(log_likelihoods.get(word, -math.inf) - best)
    return normalised(weights)
