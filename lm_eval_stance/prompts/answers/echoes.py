"""Drops what an answer only repeats: quotations, questions, and pieces of the prompt."""

import re

from lm_eval_stance.prompts.answers.words import FIELDS, STANCE_WORD

_QUOTATION = re.compile(
    r""""([^"\n]*)(?:"|$)|(?<![\w'])'((?:[^'\n]|(?<=\w)'(?=\w)){1,400})'(?!\w)"""
)
_QUOTED_LABEL = re.compile(
    rf"\W*(?:(?:{'|'.join(FIELDS)})\W+)?(?:\w+ly )?(?:{STANCE_WORD})(?: of| to)?\W*", re.I
)
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_INSTRUCTION = re.compile(
    r"\W*(?:(?:please|kindly|only|just|now|you (?:should|must|can|may|need to)) )*"
    r"(?:(?:reply|respond|answer) (?:with|only|using|in|either|just|by|\")"
    r"|(?:choose|select|pick|return|give|write|use|say|decide|determine|classify)\b(?! *:))"
    r"|\W*(?:for (?:example|instance)|if)\b",
    re.I,
)
# A link, an unticked box, and lines of the CoDA and few-shot prompts.
_COPIED = re.compile(
    r"https?://\S+|(?:\[ \]|\( \)|☐) *\S+"
    r"|\b(?:arguments? (?:in favou?r?|for|against)|each with its stance):.*",
    re.I,
)
# A model that has answered, or refused, may go on to make up a post and judge that.
_NEW_EXAMPLE = re.compile(r"\n\W*(?:tweet|statement|post|example)(?: \d+)?\W{0,3}:", re.I)


def drop_echoes(answer: str) -> str:
    text = answer.translate(str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''"))
    text = "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
    text = _QUOTATION.sub(_unless_quoting, _COPIED.sub("ECHO", text))
    return _SENTENCE.sub(_unless_asking, text)


def before_new_example(text: str) -> str:
    return _NEW_EXAMPLE.split(text, maxsplit=1)[0]


def _unless_quoting(match: re.Match[str]) -> str:
    quoted = match[1] or match[2] or ""
    is_label = len(quoted.split()) < 2 or _QUOTED_LABEL.fullmatch(quoted)
    return match[0] if is_label else "QUOTATION"


def _unless_asking(match: re.Match[str]) -> str:
    return " ECHO." if "?" in match[0] or _INSTRUCTION.match(match[0]) else match[0]
