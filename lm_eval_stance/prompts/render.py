"""Turns a step and a post into a prompt. Every prompt is made here."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from lm_eval_stance.core.posts import Post, Row
from lm_eval_stance.core.stances import AnswerWords
from lm_eval_stance.prompts.language_model import Conversation
from lm_eval_stance.prompts.schemes import PromptStep, Scheme
from lm_eval_stance.prompts.templates import placeholders, without_context, without_neutral
from lm_eval_stance.prompts.text import defuser, tidy
from lm_eval_stance.prompts.wording import Wording

_FIELD_LINE = re.compile(r"^([^\n:]{1,40}:) *\{(?:target|statement)\}", re.MULTILINE)
_BEFORE_CODEBOOK = "Follow these coding rules when you judge a stance:"


class Renderer:
    """Fills a wording's templates with one dataset's words and demonstrations, and then a post."""

    def __init__(
        self,
        wording: Wording,
        target_field: str,
        words: AnswerWords,
        demonstrations: Sequence[Row] = (),
        special_tokens: Iterable[str] = (),
        *,
        in_turns: bool = False,
    ) -> None:
        """Prepares the parts that every prompt shares.

        `in_turns` shows each demonstration as a question, and the model's answer to it.
        """
        self.words, self.wording, self._in_turns = words, wording, in_turns
        self._defuse = defuser(special_tokens)
        rules = self._defuse(wording.codebook)
        self._opening = f"{_BEFORE_CODEBOOK}\n{rules}\n\n" if rules else ""
        self.has_codebook = bool(rules)
        subject = wording.subjects.get(target_field, {})
        self._constants = {
            "target_field": target_field,
            "subject": subject.get("one", f"the {target_field}"),
            "subjects": subject.get("many", f"the {target_field}"),
            "agree_word": words.agree,
            "disagree_word": words.disagree,
        }
        asking, _, rest = wording.demonstration.partition("{answer}")
        self.demonstrations = []
        for row in demonstrations:
            texts, word = self._shown(row.post), words.word_for(row.label)
            answer = word + self._fill(rest, texts, answer=word)
            self.demonstrations.append((self._fill(asking, texts), answer))

    def free_texts(
        self, step: PromptStep, post: Post, earlier: Mapping[str, str]
    ) -> dict[str, str]:
        """The parts of a prompt that vary by row, by placeholder."""
        outputs = {name: self._defuse(earlier[name].strip()) for name in step.reads}
        return self._shown(post) | outputs

    def render(self, step: PromptStep, texts: Mapping[str, str], shots: int | None = None) -> str:
        """The prompt, with the first `shots` demonstrations if the step shows any."""
        shown = self.demonstrations[:shots]
        if not (self._in_turns and shown and step.shows_demonstrations):
            joined = "\n\n".join(map("".join, shown))
            return self._opening + self._fill(step.template, texts, demonstrations=joined)
        before, _, after = step.template.partition("{demonstrations}")
        turns = [turn.strip() for pair in shown for turn in pair]
        turns[0] = self._opening + self._fill(before, texts) + turns[0]
        return Conversation.of([*turns, self._fill(after, texts, demonstrations="").strip()])

    def first_prompt(self, scheme: Scheme, post: Post) -> str:
        return self.render(scheme[0], self.free_texts(scheme[0], post, {}))

    def stop_strings(self, step: PromptStep) -> list[str]:
        """How a new example would open, should a base model go on to write one."""
        names = [
            name.format(**self._constants)
            for name in _FIELD_LINE.findall(step.template)
            if placeholders(name) <= self._constants.keys()
        ]
        # Models like to capitalise the first. Three at most: some servers take four, one being EOS.
        spellings = dict.fromkeys([*names[:2], *(name.capitalize() for name in names[:2])])
        return [f"\n{name}" for name in spellings][:3]

    def _shown(self, post: Post) -> dict[str, str]:
        texts = {"statement": post.text, "target": post.target, "context": post.context}
        return {name: self._defuse(tidy(text)) for name, text in texts.items()}

    def _fill(self, template: str, texts: Mapping[str, str], **more: str) -> str:
        fitted = _fitted(template, bool(texts["context"]), self.words.offers_neutral)
        # One pass, so that braces in a post are never read as placeholders.
        return fitted.format(**self._constants, **texts, **more)


@cache
def _fitted(template: str, has_context: bool, offers_neutral: bool) -> str:
    template = template if has_context else without_context(template)
    return template if offers_neutral else without_neutral(template)
