"""Splits an answer into sentences of words, and marks the words that are used as a stance."""

import re
from collections.abc import Iterator

from lm_eval_stance.prompts.answers.words import FIELDS, STANCE_WORD, Word, stance_of

Sentence = list[Word]

BE = {"is", "are", "was", "be", "'s", "'re", "seems", "appears", "remains"}
PUNCTUATION = set(",;:=/|-\u2013\u2014(")
END, OPTION, ECHO = Word("."), Word("option"), Word("echo")

_TOKEN = re.compile(
    rf"(?<![#@\w-])(?:{STANCE_WORD})(?!\w|-\w|'s\b)|'(?:s|re)\b|[#@]?\w+(?:-\w+|'t\b)*"
    r"|[.!\n,;:=/|(\u2013\u2014-]",
    re.I,
)
_BULLET = re.compile(r"(?<!\S)(?:\(?[a-d1-4][.)]|\[[xX]\])(?= )|^[-*•>#]+ ", re.M | re.I)
_MARKS = tuple("\"'*`")
_HEDGES = {"very", "most", "more", "somewhat", "quite", "also", "still", "best", "all", "overall"}
_MOODS = ("positive", "negative", "critical")
# Words with other uses, which name a stance only where they stand as one.
_EVERYDAY = ("for", "pro", "anti", "none", *_MOODS)
_BEFORE_A_LABEL = {".", "as", "say", "or", "but", "it", "one", *BE, *PUNCTUATION}
_AFTER_A_LABEL = {".", "because", "since", "or", "and", *PUNCTUATION}
# "The post is for ..." can also say whom or what it serves.
_PURPOSE = re.compile(
    r" (?:an?|my|our|your?|those|people|anyone|everyone|example|instance|now|sure|fun|sale"
    r"|the (?:most part|best|readers?)|information\w*|(?:\w+ ){1,3}purposes?)\b"
)
_TARGET = re.compile(r"(?: the (?:entity|politician|target)|(?: [A-Z][a-z]+){1,3})(?:$|[.\n])")


def sentences(text: str) -> list[Sentence]:
    """An answer's sentences, without adverbs, which change no stance.

    A heading stays with the line under it.
    """
    text = _BULLET.sub(",", text.replace("_", "*"))
    found: list[Sentence] = [[]]
    for word in _without_lists(list(_words(text))):
        current = found[-1]
        if word == END and current and current[-1].text != ":":
            found.append([])
        elif word != END and (current or word.text not in PUNCTUATION):
            current.append(word)
    return [sentence for sentence in found if sentence]


def _words(text: str) -> Iterator[Word]:
    matches = [match for match in _TOKEN.finditer(text) if not _is_adverb(match[0].lower())]
    words = [END.text if match[0] in "!\n" else match[0].lower() for match in matches]
    for match, before, word, after in zip(
        matches, [".", *words], words, [*words[1:], "."], strict=False
    ):
        is_everyday = word.partition("-")[0] in _EVERYDAY
        if is_everyday and not _is_used_as_stance(match, before, after):
            yield Word(word)
        else:
            yield Word(word, stance_of(word))


def _is_adverb(word: str) -> bool:
    denies = word in ("hardly", "barely", "unlikely", "only", "falsely", "seemingly", "initially")
    is_other = denies or word in ("reply", "imply") or stance_of(word) is not None
    return word in _HEDGES or (word.endswith("ly") and not is_other)


def _is_used_as_stance(match: re.Match[str], before: str, after: str) -> bool:
    word, text = match[0].lower(), match.string
    rest = text[match.end() : match.end() + 60]
    if word in _MOODS:  # on their own they tell a mood, which is not a stance
        return after in FIELDS or (before == ":" and after in (*_AFTER_A_LABEL, "towards"))
    if "-" in word:  # "pro-life" is for one thing and against another
        return before == ":" and not word.endswith(("life", "choice")) and "anti" not in word
    is_marked = text.endswith(_MARKS, 0, match.start()) and rest.startswith(_MARKS)
    if is_marked or (before in _BEFORE_A_LABEL and after in _AFTER_A_LABEL):
        return True
    if word != "for":
        return False
    if before in BE:
        return not _PURPOSE.match(rest.lower())
    if before in (".", ":"):
        return _TARGET.match(rest) is not None
    return after in (*FIELDS, "or") or before in ("argues", "arguments", "argument", "case")


def _without_lists(words: list[Word]) -> list[Word]:
    """Different stances with nothing between them are options on offer, not an answer."""
    runs: list[list[int]] = [[]]
    for at, word in enumerate(words):
        if word.stance:
            joined = at > 0 and words[at - 1].text in ("or", "and", "/", "vs")
            following = words[at + 1] if at + 1 < len(words) else END
            if not joined and not following.stance and following.text not in _AFTER_A_LABEL:
                runs.append([])  # it opens a sentence of its own
            runs[-1].append(at)
        elif word.text == ":" or word.text not in {*_AFTER_A_LABEL, "vs"} - {"because", "since"}:
            runs.append([])
    listed = {at for run in runs if len({words[at].stance for at in run}) > 1 for at in run}
    return [OPTION if at in listed else word for at, word in enumerate(words)]
