"""Runs a scheme's steps in order, each over all posts at once. Every scheme is run here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.metrics import Probabilities, most_likely, stance_probabilities
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.prompts.answers import extract_label
from lm_eval_stance.prompts.fitting import FEWEST_CHARACTERS, fit_prompt
from lm_eval_stance.prompts.language_model import Generation, Likelihoods, Model, Reply, Scoring
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import Scheme, Step

# Room for the longest answer word, even at one token a letter.
_WORD_TOKENS = 12
_HANDFUL = 8


@dataclass(frozen=True)
class Budgets:
    """New tokens for each kind of step."""

    answer: int = 50
    reasoning: int = 256


@dataclass
class Transcript:
    """All that was asked and answered about one post."""

    post: Post
    steps: dict[str, Reply | Likelihoods] = field(default_factory=dict)
    shortened: bool = False
    label: Stance | None = None
    probabilities: Probabilities | None = None

    @property
    def replies(self) -> dict[str, Reply]:
        return {name: step for name, step in self.steps.items() if isinstance(step, Reply)}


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
        self._tolerated_unfinished = max(len(posts) / 2, _HANDFUL * part_of_a_job)
        self._pending = list(scheme)
        self._answer_step = scheme[-1]
        self._renderer = renderer
        self._model = model
        self._budgets = budgets
        self._likelihood = likelihood
        self._transcripts = [Transcript(post) for post in posts]
        # A later step that cannot fit is refused now, not after hours of earlier ones.
        for step in scheme[1:] if posts else ():
            self._prompt(step, posts[0], dict.fromkeys(step.reads, "word " * FEWEST_CHARACTERS))

    def next_request(self) -> Generation | Scoring:
        step = self._pending[0]
        prompts = []
        for transcript in self._transcripts:
            earlier = {name: reply.visible or "" for name, reply in transcript.replies.items()}
            prompt, shortened = self._prompt(step, transcript.post, earlier)
            transcript.shortened |= shortened
            prompts.append(prompt)
        if self._is_scored(step):
            return Scoring(prompts, list(self._renderer.words.stances))
        return Generation(prompts, self._new_tokens(step), self._renderer.stop_strings(step))

    def record(self, results: Sequence[Reply | Likelihoods]) -> None:
        step = self._pending.pop(0)
        unfinished = sum(isinstance(each, Reply) and each.visible is None for each in results)
        if unfinished > self._tolerated_unfinished:
            kind = "answer" if step is self._answer_step else "reasoning"
            raise StanceError(
                f"The model was still thinking after {self._new_tokens(step)} tokens on "
                f"{unfinished} of {len(results)} rows of the {step.name!r} step. Raise "
                f"stance_{kind}_tokens in --metadata (--{kind}-tokens for stance label), or turn "
                "thinking off."
            )
        for transcript, result in zip(self._transcripts, results, strict=True):
            transcript.steps[step.name] = result
            if isinstance(result, Likelihoods):
                transcript.probabilities = stance_probabilities(
                    result.by_word, self._renderer.words
                )
                transcript.label = most_likely(transcript.probabilities)
            elif step is self._answer_step:
                transcript.label = extract_label(result.visible)

    def finish(self, *, with_probabilities: bool = False) -> list[Transcript]:
        """`with_probabilities` also scores the words of a generated answer, keeping its label."""
        while self._pending:
            request = self.next_request()
            if isinstance(request, Scoring):
                self.record(self._model.score(request))
            else:
                self.record(self._model.generate(request))
                if with_probabilities and not self._pending:
                    self._add_probabilities(request.prompts)
        return self._transcripts

    def _add_probabilities(self, prompts: Sequence[str]) -> None:
        words = self._renderer.words
        scored = self._model.score(Scoring(prompts, list(words.stances)))
        for transcript, result in zip(self._transcripts, scored, strict=True):
            transcript.probabilities = stance_probabilities(result.by_word, words)

    def _is_scored(self, step: Step) -> bool:
        return self._likelihood and step is self._answer_step

    def _new_tokens(self, step: Step) -> int:
        if self._is_scored(step):
            return _WORD_TOKENS
        return self._budgets.answer if step is self._answer_step else self._budgets.reasoning

    def _prompt(self, step: Step, post: Post, earlier: Mapping[str, str]) -> tuple[str, bool]:
        texts = self._renderer.free_texts(step, post, earlier)
        new_tokens = self._new_tokens(step)
        return fit_prompt(
            self._renderer, step, texts, lambda prompt: self._model.fits(prompt, new_tokens)
        )
