"""Reads the stance out of a model's answer. Every answer is read here, in four stages:

drop the thinking, unwrap the answer, drop what it only repeats, and find the verdict.
"""

import re
from functools import lru_cache

from lm_eval_stance.core.prediction import CUT_OFF, UNREADABLE, Prediction
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.prompts.answers.echoes import drop_echoes
from lm_eval_stance.prompts.answers.thinking import drop_thinking
from lm_eval_stance.prompts.answers.verdict import find_verdict
from lm_eval_stance.prompts.answers.words import Word, foreign_answer
from lm_eval_stance.prompts.answers.wrappers import unwrap

_SHOWN_CHARACTERS = 200
_LAST_FRAGMENT = re.compile(r'(?:^|(?<=[.!?"\n]))[^.!?"\n]*\Z')
# Up to the end of the first sentence that is no heading, or to the reason that it gives.
_OPENING = re.compile(
    r"""(?s)\W*\w(?:"[^"\n]*"|[^"])*?(?:[.!?。]|(?<![:*])\n| because |(?<=["}])\s*$)"""
)


def extract_label(answer: str | None) -> Stance | None:
    """The stance that an answer gives, or None if it gives none or several."""
    return read_answer(answer).stance


def read_answer(answer: str | None, whole: str | None = None) -> Prediction:
    """The stance that an answer gives, with the word that decided it.

    `whole` is the output that the answer was cut from.
    """
    if word := _read(answer):
        return Prediction(word.stance, word=word.text)
    return Prediction(None, UNREADABLE, shown_start(whole or answer))


def read_cut_answer(answer: str, whole: str | None = None) -> Prediction:
    """Reads an answer that the token budget ended.

    Only a plain verdict counts: a description or half a sentence may have led anywhere.
    """
    found, finished = _read(answer), _read(_LAST_FRAGMENT.sub("", answer), described=False)
    if found and (opens_with_verdict(answer) or (finished and finished.stance == found.stance)):
        return Prediction(found.stance, word=found.text)
    return Prediction(None, CUT_OFF, shown_start(whole or answer))


def opens_with_verdict(answer: str) -> bool:
    """Whether an answer gives its verdict at once, so that the rest need not be waited for."""
    if not (found := _read(answer)):
        return False
    opening = _OPENING.match(answer)
    is_bare = re.findall(r"[^\W_]+", answer.lower())[:1] == [found.text]
    return is_bare or bool(opening and found == _read(opening[0], described=False))


def shown_start(output: str | None) -> str:
    return (output or "").strip()[:_SHOWN_CHARACTERS]


@lru_cache(maxsize=1024)  # most answers are one of a few words
def _read(answer: str | None, *, described: bool = True) -> Word | None:
    text = unwrap(drop_thinking(answer or "") or "")
    return foreign_answer(text) or find_verdict(drop_echoes(text), described=described)
