"""Runs a scheme's steps in order, each over all posts at once. Every scheme is run here.

A reply that runs out of tokens before its verdict gets more room. If it still gives none, the model
is asked once more, for the word alone.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lm_eval_stance.core import prediction
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import (
    CUT_OFF,
    FAILED,
    UNREADABLE,
    Prediction,
    Probabilities,
    most_likely,
    normalised,
)
from lm_eval_stance.core.stances import STANCES, AnswerWords
from lm_eval_stance.prompts.answers import (
    opens_with_verdict,
    read_answer,
    read_cut_answer,
    shown_start,
)
from lm_eval_stance.prompts.budgets import Budget, Budgets
from lm_eval_stance.prompts.fitting import FEWEST_CHARACTERS, fit_prompt
from lm_eval_stance.prompts.language_model import (
    WORD_TOKENS,
    Generation,
    LanguageModel,
    Reply,
    Request,
    Scoring,
)
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import PromptStep, Scheme

_HANDFUL = 8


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
        model: LanguageModel,
        posts: Sequence[Post],
        budgets: Budgets,
        *,
        likelihood: bool = False,
        part_of_a_job: bool = False,
    ) -> None:
        """Begins a run of the scheme over these posts.

        If `posts` are only part of a job, a handful of them cannot stop it.
        """
        self._tolerated_unfinished = max(len(posts) / 2, _HANDFUL if part_of_a_job else 0)
        self._pending = list(scheme)
        self._answer_step, self._second_question = scheme[-1], renderer.wording.follow_up_of(scheme)
        self._renderer = renderer
        self._model = model
        self._budgets = budgets
        self._likelihood = likelihood
        self._transcripts = [_Transcript(post) for post in posts]
        # A later step that cannot fit is refused now, not after hours of earlier ones.
        for step in scheme[1:] if posts else ():
            self._prompt(step, posts[0], dict.fromkeys(step.reads, "word " * FEWEST_CHARACTERS))

    def next_request(self) -> Request:
        step = self._pending[0]
        prompts = []
        for transcript in self._going_on:
            prompt, shortened = self._prompt(step, transcript.post, transcript.visible)
            transcript.shortened |= shortened
            prompts.append(prompt)
        words = list(self._renderer.words.stances) if step is self._answer_step else []
        if self._is_scored(step):
            return Scoring(step.name, prompts, words)
        stop = self._renderer.stop_strings(step)
        return Generation(step.name, prompts, self._budget(step).first, stop, words)

    def record(self, request: Request, replies: Sequence[Reply]) -> None:
        step = self._pending.pop(0)
        replies = self._given_room(request, replies, self._budget(step))
        unfinished = sum(done.unfinished for done, _ in replies)
        if unfinished > self._tolerated_unfinished:
            kind = "answer" if step is self._answer_step else "reasoning"
            raise StanceError(
                f"The model was still thinking after {self._budget(step).if_thinking} tokens on "
                f"{unfinished} of {len(replies)} rows of the {step.name!r} step. Raise "
                f"stance_{kind}_tokens in --metadata (--{kind}-tokens for stance label), or turn "
                "thinking off."
            )
        for transcript, (done, visible) in zip(self._going_on, replies, strict=True):
            transcript.steps.append(done)
            transcript.visible[step.name] = visible

    def finish(self) -> list[Prediction]:
        while self._pending:
            request = self.next_request()
            self.record(request, self._model.run(request))
        name = self._answer_step.name
        found = [self._read(t.steps[-1], t.visible.get(name, "")) for t in self._transcripts]
        if self._budgets.follow_up and not self._likelihood:
            self._follow_up(found, self._budgets.follow_up)
        return [
            replace(answer, shortened=each.shortened, steps=tuple(each.steps))
            for answer, each in zip(found, self._transcripts, strict=True)
        ]

    @property
    def _going_on(self) -> list[_Transcript]:
        return [transcript for transcript in self._transcripts if not transcript.has_gap]

    def _given_room(
        self, request: Request, replies: Sequence[Reply], budget: Budget
    ) -> list[Reply]:
        """The replies, with those that ran out of tokens too soon made again with more."""
        again: dict[int, list[int]] = defaultdict(list)
        for at, (done, visible) in enumerate(replies):
            tokens = 0
            if done.unfinished or (done.cut_off and done.reasoning):
                tokens = budget.if_thinking
            elif done.cut_off and not (done.gap or opens_with_verdict(visible)):
                tokens = budget.if_cut_off
            while tokens > budget.first and not self._model.fits(request.prompts[at], tokens):
                tokens //= 2
            if tokens > budget.first:
                again[tokens].append(at)
        longer = list(replies)
        for tokens, places in again.items():
            prompts = [request.prompts[at] for at in places]
            made = self._model.run(replace(request, prompts=prompts, max_new_tokens=tokens))
            for at, (done, visible) in zip(places, made, strict=True):
                longer[at] = replace(done, more_room=True), visible
        return longer

    def _follow_up(self, found: list[Prediction], budget: Budget) -> None:
        """Asks again where `found` has no stance, and puts in the answers."""
        asked, step = {}, self._second_question
        for at, transcript in enumerate(self._transcripts):
            if not found[at].stance and not transcript.has_gap:
                said = transcript.visible[self._answer_step.name] or transcript.steps[-1].output
                with suppress(StanceError):  # a window too small for it leaves the row unread
                    asked[at], _ = self._prompt(step, transcript.post, {"reply": said or ""})
        if not asked:
            return
        stop, words = self._renderer.stop_strings(step), list(self._renderer.words.stances)
        request = Generation(step.name, list(asked.values()), budget.first, stop, words)
        replies = self._given_room(request, self._model.run(request), budget)
        for at, (done, visible) in zip(asked, replies, strict=True):
            self._transcripts[at].steps.append(done)
            second = self._read(done, visible)
            if second.stance or second.status == FAILED:
                found[at] = second

    def _read(self, done: prediction.Step, visible: str) -> Prediction:
        words, by_word = self._renderer.words, done.log_likelihoods
        if done.gap or done.unfinished:
            return Prediction(None, done.gap or CUT_OFF, done.error or shown_start(done.output))
        probabilities = stance_probabilities(by_word, words) if by_word else None
        if not self._likelihood:
            read = read_cut_answer if done.cut_off else read_answer
            return replace(read(visible, done.output), probabilities=probabilities)
        if not by_word or not probabilities:  # a server listed none of the words
            return Prediction(None, UNREADABLE, shown_start(done.output))
        stance = most_likely(probabilities)
        word = max((w for w in by_word if words.stances[w] == stance), key=by_word.__getitem__)
        return Prediction(stance, word=word, probabilities=probabilities)

    def _is_scored(self, step: PromptStep) -> bool:
        return self._likelihood and step is self._answer_step

    def _budget(self, step: PromptStep) -> Budget:
        if step is self._second_question and self._budgets.follow_up:
            return self._budgets.follow_up
        if self._is_scored(step):
            return Budget(WORD_TOKENS, WORD_TOKENS, self._budgets.answer.if_thinking)
        return self._budgets.answer if step is self._answer_step else self._budgets.reasoning

    def _prompt(self, step: PromptStep, post: Post, earlier: Mapping[str, str]) -> tuple[str, bool]:
        texts = self._renderer.free_texts(step, post, earlier)
        new_tokens = self._budget(step).first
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
