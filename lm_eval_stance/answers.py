"""Reads the stance out of a model's answer. Every answer is read here.

The reader finds each stance word, discards those that assert nothing (quoted, listed, negated and
so on), and then takes the opening word, else the verdict, else the only stance left.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from lm_eval_stance.labels import Stance

THINK_START, THINK_END = "<think>", "</think>"

_VOCABULARY: dict[Stance, str] = {
    "agree": r"for|pro|agree(?:s|d|ing|ment)?|support(?:s|ed|ing|ive)?"
    r"|(?:in )?favou?r(?:s|ed|ing|able|ably)?|endors(?:es?|ed|ing)|approv(?:es?|ing)",
    "disagree": r"against|anti|disagree(?:s|d|ing|ment)?|oppos(?:es?|ed|ing|ition)"
    r"|den(?:y|ies|ied|ying|ial)|refut(?:es?|ed|ing)|reject(?:s|ed|ing)?"
    r"|disapprov(?:es?|ed|ing)|unfavou?rable|unsupportive",
    "neutral": r"neutral(?:ly|ity)?|unrelated|irrelevant|not (?:related|relevant)|no stance|none",
}
# Everyday words, which are labels only when set apart as one.
_EVERYDAY = {"for", "pro", "anti", "none"}


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_ANY_WORD = "|".join(_VOCABULARY.values())
_WORD = _pattern(
    r"(?<![^\W_])(?<![#@])(?<!\w-)(?:"
    + "|".join(f"(?P<{stance}>{words})" for stance, words in _VOCABULARY.items())
    + r")(?![^\W_]|-\w|'s\b)"
)
_MARKS = r"""["'*_`\[\]()<>{} ]*"""
_FIELD = r"(?:stance|label|answer|verdict|classification|conclusion|position|attitude|decision)"
_ADVERBS = r"(?:(?:\w+ly|therefore|thus|also|most|more|very|still|best|somewhat|overall),? )*"
_BE = r"(?:is|are|am|was|be|'s|'re|'m|seems|appears|remains)"

# Stretches of text in which no word counts.
_QUOTATION = _pattern(r""""([^"\n]*)(?:"|$)|(?<![\w'])'((?:[^'\n]|(?<=\w)'(?=\w)){1,400})'(?!\w)""")
_QUOTED_LABEL = _pattern(rf"\W*(?:{_FIELD}\W+)?(?:\w+ly )?(?:{_ANY_WORD})(?: of| to)?\W*")
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_INSTRUCTION = _pattern(
    r"^\W*(?:(?:please|kindly|only|just|now|you (?:should|must|can|may|need to)) )*"
    r"(?:(?:reply|respond|answer) (?:with|only|using|in|either|just|by|\")"
    r"|(?:choose|select|pick|return|give|write|use|say|decide|determine|classify)\b(?! *:))"
    r"|^\W*(?:for (?:example|instance), )?if\b"
)
_ASIDE = _pattern(
    r"https?://\S+|\bwhether\b[^.!?\n,;]*|\bas opposed to\b"
    # Lines copied from the CoDA and few-shot prompts.
    r"|\b(?:arguments? (?:in favou?r?|for|against)|each with its stance)(?::[^\n]*|$)"
    r"|\bagainst (?:all odds|(?:the|this|a) (?:backdrop|background))"
)

# What stands next to a word. `_BEFORE` patterns are matched on the text that leads up to it.
_NEGATED_BEFORE = _pattern(
    r"(?:\b(?:not(?! only| just)|no(?! doubt)|never|neither|nor|without|cannot|hardly|lacks?"
    r"|rather than|instead of)|n't)"
    rf"(?: (?!(?:but|so|and|because|therefore|thus|hence|which|(?<!that )it)\b)"
    rf"[\w\"'*]+){{0,5}} {_MARKS}$"
)
_OPENING_BEFORE = _pattern(rf"[\W_]*(?:(?:[a-z]|\d)[.)]\W*)?(?:(?:final )?{_FIELD}\W*[:=][\W_]*)?")
_VERDICT_BEFORE = _pattern(
    rf"(?:\b{_FIELD}\b(?:[^.!?\n:]{{0,100}}?\b{_BE}:?|{_MARKS}[:=-])"
    rf"|\b(?:label+ed|classif(?:y|ied)|categori[sz]ed?|label)(?: it| this| the \w+)?(?: as)?"
    rf"|\b(?:so|therefore|thus|hence|overall),? (?:(?:it|this|the \w+) ?{_BE})?)"
    rf"[\s\"'*_`\[(]*{_ADVERBS}{_MARKS}$"
)
_ALONE_BEFORE = _pattern(r"(?:^|[\n.!?])[-\s\"'*_`\[(#>]*$")
_FINAL_BEFORE = _pattern(r"\bfinal\b[^.!?]*$")
_SET_APART_BEFORE = _pattern(rf"(?:^|[^\w\s]|\n|\b(?:{_BE}|as|say|or|but)\b) ?{_ADVERBS}{_MARKS}$")
_TAKES_SIDE_BEFORE = _pattern(
    r"\b(?:author|writer|poster|speaker|user|they|he|she|i|stance|statement|post|tweet)"
    rf" ?{_BE}(?: to be)? {_ADVERBS}(?:all )?$"
)
# "The post is for ..." can also say whom or what it serves.
_PURPOSE_AFTER = _pattern(
    r" (?:an?|my|our|you|your|those|people|anyone|everyone|example|instance|now|sure|fun|sale"
    r"|the most part|information\w*|(?:\w+ ){1,3}purposes?|the readers?)\b"
)
# Among other capitals, "FOR" does not stand out.
_CAPITALS_BEFORE = re.compile(r"\b[A-Z]{2,} $")
_CAPITALS_AFTER = re.compile(r"(?: [A-Z]+\b){2}")
# "The argument against" names a side of a debate, which is a verdict only if it is said to win.
_SIDES = {"for", "against", "in favor", "in favour", "supporting", "opposing"}
_SIDE_BEFORE = _pattern(
    r"(?:^|[\n.!?,;:]|\b(?:that|than|while|but|and|although|outweighs?)\b)\W*"
    r"(?:(?:the|this|their|your|both|\w+'s) )*(?:(?:main|first|second|only) )?"
    r"(?:arguments?|case) $"
)
_WINS_AFTER = _pattern(
    r"(?:(?!\b(?:that|but|while|arguments?|not|never)\b|n't)[^.!?\n,;:])*?"
    r" (?:outweighs?|prevails?|wins?|(?:is|are|seems?) (?:(?:much|far|clearly|the) )*"
    r"(?:strong(?:er|est)|better|(?:more|most) (?:convincing|compelling|persuasive)))\b"
)
_TARGET_AFTER = re.compile(
    r"(?: the (?:entity|politician|target)|(?: [A-Z][a-z]+){1,3})(?:$|[.\n])"
)
_ENDS_AFTER = _pattern(
    rf"{_MARKS}(?:$|[\n.,;:!/|\u2013\u2014-]|\b(?:because|since|or)\b)| \(| \w[.)] "
)
_SENTENCE_ENDS_AFTER = _pattern(rf"{_MARKS}(?:$|[\n.!])")
_HEADING_AFTER = _pattern(rf"{_MARKS}:")
_BLANK_AFTER = _pattern(
    rf"{_MARKS}:[\W_]*(?:$|(?:(?:left )?blank|empty|n/?a|none|no|false|0)\b[)\]]?(?:$|[\n.;]))"
)
_UNTICKED_BEFORE = _pattern(r"(?:\[ \]|\( \)|\u2610) *$")
_BETWEEN_OPTIONS = _pattern(
    r"(?:[^\w.!?:]|_|\b(?:[a-z]|\d)[.)])*(?:(?P<joint>\b(?:or|and|nor|vs|versus)\b)\W*)?"
)
_BETWEEN_LINES = _pattern(rf"\W*\n\W*{_FIELD}\W*")
# How far a word's surroundings are read, which keeps the time linear in the answer's length.
_REACH = 160


def is_stance_word(word: str) -> bool:
    """Whether one word, with any punctuation around it, could name a stance."""
    return _WORD.search(word) is not None


@dataclass(frozen=True)
class _Mention:
    stance: Stance
    word: str
    start: int
    end: int
    before: str
    after: str


def drop_thinking(output: str) -> str | None:
    """What follows a model's reasoning block, or None if the block was never closed."""
    visible = output.rpartition(THINK_END)[2]
    return None if THINK_START in visible else visible


def extract_label(answer: str | None) -> Stance | None:
    """The stance that an answer gives, or None if it gives none or several."""
    mention = _deciding_mention(answer)
    return mention.stance if mention else None


def extract_word(answer: str | None) -> str | None:
    """The word that `extract_label` goes by, which can tell "unrelated" from "neutral"."""
    mention = _deciding_mention(answer)
    return mention.word.lower() if mention else None


@lru_cache(maxsize=1024)  # most answers are one of a few words
def _deciding_mention(answer: str | None) -> _Mention | None:
    text = _asserted_text(drop_thinking(answer or "") or "")
    mentions = [mention for mention in _mentions(text) if _is_label(mention, text.isupper())]
    offered = _options(mentions, text) | _form_headings(mentions)
    mentions = [m for m in mentions if m not in offered and not _NEGATED_BEFORE.search(m.before)]
    if not mentions:
        return None
    if mentions[0].start < _REACH and _OPENING_BEFORE.fullmatch(mentions[0].before):
        return mentions[0]
    verdicts = [mention for mention in mentions if _is_verdict(mention)]
    final = [mention for mention in verdicts if _FINAL_BEFORE.search(mention.before)]
    deciding = final or verdicts or mentions
    return deciding[0] if len({mention.stance for mention in deciding}) == 1 else None


def _asserted_text(answer: str) -> str:
    """The answer, less its quotations, questions and echoed instructions."""

    def quotation(match: re.Match[str]) -> str:
        quoted = match[1] or match[2] or ""
        is_label = len(quoted.split()) < 2 or _QUOTED_LABEL.fullmatch(quoted)
        return match[0] if is_label else "QUOTATION"

    def sentence(match: re.Match[str]) -> str:
        asserts_nothing = "?" in match[0] or _INSTRUCTION.search(match[0])
        return " ECHO." if asserts_nothing else match[0]

    text = answer.translate(str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''"))
    text = "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
    return _SENTENCE.sub(sentence, _QUOTATION.sub(quotation, _ASIDE.sub("ASIDE", text)))


def _mentions(text: str) -> list[_Mention]:
    mentions = []
    for match in _WORD.finditer(text):
        start, end = match.span()
        (stance,) = (stance for stance in _VOCABULARY if match[stance])
        before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
        mentions.append(_Mention(stance, match[0], start, end, before, after))
    return mentions


def _is_label(mention: _Mention, all_capitals: bool) -> bool:
    word = mention.word.lower()
    if word in _SIDES and _SIDE_BEFORE.search(mention.before):
        return _WINS_AFTER.match(mention.after) is not None
    if word not in _EVERYDAY:
        return True
    if word == "for" and _takes_a_side(mention):
        return True
    marks = tuple("\"'*`")
    shouted = _CAPITALS_BEFORE.search(mention.before) or _CAPITALS_AFTER.match(mention.after)
    return bool(
        (mention.word == "FOR" and not all_capitals and not shouted)
        or (mention.before.endswith(marks) and mention.after.startswith(marks))
        or (_SET_APART_BEFORE.search(mention.before) and _ENDS_AFTER.match(mention.after))
    )


def _takes_a_side(mention: _Mention) -> bool:
    """Whether "for" stands where "against" could, so that the two are read alike."""
    return bool(
        (_TAKES_SIDE_BEFORE.search(mention.before) and not _PURPOSE_AFTER.match(mention.after))
        or (_OPENING_BEFORE.fullmatch(mention.before) and _TARGET_AFTER.match(mention.after))
        or mention.after.lower().startswith((" or against", " and against"))
    )


def _options(mentions: list[_Mention], text: str) -> set[_Mention]:
    """The words that stand in a list of different stances."""
    runs = [[mention] for mention in mentions[:1]]
    for first, second in pairwise(mentions):
        gap = text[first.end : second.start]
        between = len(gap) < _REACH and _BETWEEN_OPTIONS.fullmatch(gap)
        if between and (between["joint"] or "/" in gap or _ENDS_AFTER.match(second.after)):
            runs[-1].append(second)
        else:
            runs.append([second])
    listed = {mention for run in runs if len({m.stance for m in run}) > 1 for mention in run}
    return listed | _one_on_each_line(mentions, text)


def _one_on_each_line(mentions: list[_Mention], text: str) -> set[_Mention]:
    """The words of a model that fills in "stance:" again and again, with every stance in turn."""
    run = mentions[:1]
    for first, second in pairwise(mentions):
        gap = text[first.end : second.start]
        if len(gap) > _REACH or not _BETWEEN_LINES.fullmatch(gap):
            break
        run.append(second)
    return set(run) if len({mention.stance for mention in run}) == len(_VOCABULARY) else set()


def _form_headings(mentions: list[_Mention]) -> set[_Mention]:
    """The words that head the parts of a form, or a part left empty."""
    headings = [
        mention
        for mention in mentions
        if _HEADING_AFTER.match(mention.after) and not _VERDICT_BEFORE.search(mention.before)
    ]
    if len({heading.stance for heading in headings}) < 2:
        headings = [heading for heading in headings if _BLANK_AFTER.match(heading.after)]
    return {*headings, *(m for m in mentions if _UNTICKED_BEFORE.search(m.before))}


def _is_verdict(mention: _Mention) -> bool:
    alone = _ALONE_BEFORE.search(mention.before) and _SENTENCE_ENDS_AFTER.match(mention.after)
    return bool(alone or _VERDICT_BEFORE.search(mention.before))
