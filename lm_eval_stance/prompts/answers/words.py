"""The words that name a stance."""

import re
from typing import NamedTuple

from lm_eval_stance.core.stances import Stance

# What an answer calls its verdict.
FIELDS = (
    *("stance", "label", "answer", "verdict", "classification", "conclusion", "position"),
    *("attitude", "decision", "assessment", "assess", "prediction", "category", "output"),
)

_ENGLISH: dict[Stance, str] = {
    "neutral": r"neutral(?:ly|ity)?|unrelated|irrelevant|none|no (?:clear )?stance"
    r"|not (?:related|relevant)"
    r"|neither (?:for|in favou?r(?: of)?|supports?) nor (?:against|denies|deny|opposes?)"
    r"|does not (?:take|hold|express) (?:a|any) (?:\w+ )?(?:stance|attitude|position)",
    "agree": r"for|pro(?:-\w+)?|positive|agree(?:s|d|ing|ment)?|support(?:s|ed|ing|ive)?"
    r"|(?:in )?favou?r(?:s|ed|ing|able|ably)?|endors(?:es?|ed|ing)|approv(?:es?|ing)",
    "disagree": r"against|anti(?:-\w+)?|negative|critical|disagree(?:s|d|ing|ment)?"
    r"|oppos(?:es?|ed|ing|ition)|den(?:y|ies|ied|ying|ial)|refut(?:es?|ed|ing)|reject(?:s|ed|ing)?"
    r"|disapprov(?:es?|ed|ing)|unfavou?rable|unsupportive",
}
STANCE_WORD = "|".join(_ENGLISH.values())
_ENGLISH_WORD = re.compile("|".join(f"(?P<{s}>{words})" for s, words in _ENGLISH.items()), re.I)

# German, Dutch, French, Spanish, Portuguese, Italian, Russian, Arabic, Chinese, Japanese, Korean.
_FOREIGN: dict[Stance, str] = {
    "agree": "dafür,für,zustimmend,zustimmung,voor,pour,d'accord,a favor,de acuerdo,apoya,apoia,"
    "favorevole,a favore,за,поддерживает,مع,مؤيد,支持,赞成,贊成,同意,賛成,찬성,지지",
    "disagree": "dagegen,gegen,ablehnend,ablehnung,tegen,contre,défavorable,pas d'accord,contra,"
    "en contra,contro,contrario,против,ضد,معارض,反对,反對,不同意,反対,반대",
    "neutral": "neutraal,neutre,sans rapport,neutro,neutra,no relacionado,neutrale,нейтрально,"
    "нейтральный,нейтральная,محايد,中立,中性,无关,無關,無関係,중립,무관",
}
_FOREIGN_WORDS = {word: stance for stance, words in _FOREIGN.items() for word in words.split(",")}
# The first sentence, after a heading of a word or two.
_FIRST_SENTENCE = re.compile(r"\W*(?:\w+(?: \w+)?\W{0,3}[:\uff1a]\W*)?([^.!\n。\uff01]{0,40})")


class Word(NamedTuple):
    """A word in an answer that names a stance."""

    text: str  # in lower case
    stance: Stance | None = None


def stance_of(word: str) -> Stance | None:
    match = _ENGLISH_WORD.fullmatch(word)
    return next((stance for stance in _ENGLISH if match and match[stance]), None)


def is_off_topic(word: Word) -> bool:
    return word.text.endswith(("related", "relevant"))


def is_stance_word(word: str) -> bool:
    """Whether one word, with any punctuation around it, could name a stance."""
    return any(map(stance_of, re.findall(r"[^\W_]+", word)))


def foreign_answer(text: str) -> Word | None:
    """A stance word in another language, if it stands alone: sentences are read in English."""
    match = _FIRST_SENTENCE.match(text)
    word = match[1].strip(" *_\"'`»”」").casefold() if match else ""
    return Word(word, _FOREIGN_WORDS[word]) if word in _FOREIGN_WORDS else None
