"""How a model is to be asked, whatever its kind."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lm_eval_stance.backends.server.saved_replies import SavedReplies
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.records import AnswerProtocol, RunRecord
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts
from lm_eval_stance.core.stances import FOR_AGAINST, AnswerWords
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import Scheme
from lm_eval_stance.prompts.wording import Wording, load_wording, wording_hash


@dataclass(frozen=True)
class Method:
    """The scheme, words and wording by which a model is asked, and what it may learn from."""

    scheme: str  # as in a task's name, so `_ll` scores the answer words
    words: AnswerWords = FOR_AGAINST
    target_field: str = "entity"
    wording: Wording = field(default_factory=load_wording)
    demonstrations: Sequence[Row] = ()
    training_rows: Sequence[Row] = ()  # for a predictor that learns as it is made
    cross_validated: bool = False  # those are the very rows that will be scored
    labeller_saw: SeenPosts = NONE_SEEN  # where a model labelled the rows that are learnt from
    probabilities: bool = False  # of a generated answer
    protocol: AnswerProtocol = "fair"
    in_turns: bool = False  # the demonstrations, if there is a chat template
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    gen_kwargs: Mapping[str, Any] = field(default_factory=dict)
    in_chunks: bool = False  # so there is one progress bar, and no chunk alone stops the job
    constrained: bool = False  # a server is asked to allow the answer words alone in a follow-up
    saved_replies: SavedReplies = field(default_factory=SavedReplies)  # a server's

    @property
    def steps(self) -> Scheme:
        return self.wording.steps_of(self.scheme)

    def renderer(self, special_tokens: Collection[str] = (), *, is_chat: bool = False) -> Renderer:
        given = self.wording, self.target_field, self.words, self.demonstrations, special_tokens
        return Renderer(*given, in_turns=self.in_turns and is_chat)

    def record(self, *, probabilities: bool, **particulars: Any) -> RunRecord:
        return RunRecord(
            self.scheme.removesuffix("_ll"),
            str(self.words),
            self.target_field,
            wording_hash(self.wording),
            probabilities,
            scheme_hash=self.wording.scheme_hash(self.scheme),
            **particulars,
        )
