"""Takes an answer out of its box, its XML tag or its JSON."""

import re

from lm_eval_stance.prompts.answers.words import FIELDS, stance_of

_BOXED = re.compile(r"\\boxed\{(?:\\\w+\{)*([^{}]*)")
_TAGGED = re.compile(rf"<(?:\w+[_-])?(?:{'|'.join(FIELDS)})(?: [^<>]*)?>([^<]*)(?=</|$)", re.I)
_REASONS = re.compile(r"<(reason\w*|explanation|analysis|rationale)>.*?(?:</\1>|$)", re.I | re.S)
_OTHER_TAGS = re.compile(r"</?\w+>(?=.*</)|</\w+>|<\|\w+\|>")
# Not `json.loads`: the token budget often cuts the object short, and some models write Python's.
_PAIR = re.compile(
    r"""["'](\w[\w -]{0,40})["']\s*:\s*\[?("(?:[^"\\]|\\.)*"?|'[^']*'|[\w.]+)(,\s*"\w+"[],])?"""
)


def unwrap(text: str) -> str:
    if marked := _BOXED.findall(text) or _TAGGED.findall(_REASONS.sub("", text)):
        return f"stance: {marked[-1].strip()}"
    if "{" in text and (pairs := _PAIR.findall(text, text.index("{"))):
        outside = re.sub(r"\{.*\}|\{.*", "\n", text, flags=re.S)
        return _from_pairs([(key, value) for key, value, more in pairs if not more]) or outside
    return _OTHER_TAGS.sub("\n", _REASONS.sub("", text))


def _from_pairs(pairs: list[tuple[str, str]]) -> str:
    """A field that holds the answer, or else the stance with the highest score or the only true."""
    named = [value for key, value in pairs if re.split(r"[_ -]", key.lower())[-1] in FIELDS]
    if answers := [value.strip("\"'") for value in named if value[0] in "\"'"]:
        return "\n".join(f"stance: {answer}" for answer in answers)
    scores = {key: _score(value) for key, value in pairs if stance_of(key)}
    best = [key for key, score in scores.items() if score == max(scores.values()) > 0]
    return "\n".join(f"stance: {key}" for key in best)


def _score(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return float(value.lower() == "true")
