"""The answer words' log-likelihoods, from the likeliest tokens at the place of the answer."""

import math
import re
from collections.abc import Mapping, Sequence

from lm_eval_stance.backends.server.completion import Json
from lm_eval_stance.prompts.answers.thinking import drop_thinking

Token = tuple[str, Mapping[str, float]]  # as written, and those that might have been

ANSWER_FIELD = "answer"
_LEAD = r"[\W_]*"  # white space, quotes and Markdown
# Up to the first word, or to the value in a constrained answer.
_BEFORE_ANSWER = re.compile(rf'.*?"{ANSWER_FIELD}"\s*:\s*"|{_LEAD}', re.DOTALL)


def answer_schema(words: Sequence[str]) -> Json:
    """A `response_format` that allows these words alone. OpenAI's must be an object."""
    schema = {
        "type": "object",
        "properties": {ANSWER_FIELD: {"type": "string", "enum": list(words)}},
        "required": [ANSWER_FIELD],
        "additionalProperties": False,
    }
    described = {"name": "stance", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": described}


def answer_grammar(words: Sequence[str]) -> str:
    """llama.cpp's, for one of these words as a model would write it unasked."""
    spellings = " | ".join(f'"{each}"' for word in words for each in (word, word.capitalize()))
    return f'root ::= [ "*]{{0,2}} ({spellings}) [."*]{{0,3}}'


def word_scores(
    words: Sequence[str], text: str, logprobs: Json, *, only_if_written: bool = False
) -> dict[str, float] | None:
    """A word that is not among the tokens is left out. None if the server listed no tokens.

    `only_if_written` gives none for an answer that opens with some other word, since the tokens
    there say little of the stance that it goes on to give.
    """
    tokens = _tokens(logprobs)
    if not any(others for _, others in tokens):
        return None
    answer = _BEFORE_ANSWER.sub("", drop_thinking(text) or "", count=1)
    answer = re.split(r"[^\x00-\x7f]", answer)[0]  # tokens may hold halves of other characters
    if only_if_written and re.split(r"[\W_]", answer)[0].lower() not in words:
        return {}
    # From the end, as a server may list the tokens of thinking that it keeps out of the text.
    start = "".join(written for written, _ in tokens).rfind(answer.rstrip()) if answer else 0
    for written, others in tokens if start >= 0 else ():
        if start < len(written) or not answer:
            return _by_word(words, others, written[:start])
        start -= len(written)
    return {}


def _tokens(logprobs: Json) -> list[Token]:
    if "tokens" in logprobs:  # the text endpoint's form
        return list(zip(logprobs["tokens"], logprobs.get("top_logprobs") or (), strict=False))
    tokens: list[Token] = []
    for place in logprobs.get("content") or ():
        others = {each["token"]: each["logprob"] for each in place.get("top_logprobs") or ()}
        # Under a constraint, the token that was written need not be among the likeliest.
        tokens.append((place["token"], others and {place["token"]: place["logprob"]} | others))
    return tokens


def _by_word(words: Sequence[str], tokens: Mapping[str, float], lead: str) -> dict[str, float]:
    """A token counts for the word that it begins, in any case. A letter begins too many others."""
    weights = dict.fromkeys(words, 0.0)
    for token, logprob in tokens.items():
        letters = re.sub(f"^{_LEAD}|{_LEAD}$", "", token.removeprefix(lead)).lower()
        for word in words:
            if len(letters) > 1 and word.startswith(letters) and logprob is not None:
                weights[word] += math.exp(logprob)
    return {word: math.log(weight) for word, weight in weights.items() if weight}
