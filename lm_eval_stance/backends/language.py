"""Whether a model reads English alone, and whether a post is in another language."""

import html
import re
from collections.abc import Collection
from functools import cache
from typing import Any

from lm_eval_stance.core.post_text import LINK

# "Government", which a model has as one token only in a language that it was trained on.
_IN_OTHER_LANGUAGES = ("Regierung", "gouvernement", "gobierno", "governo", "правительство", "政府")
_WORD = re.compile(r"[^\W\d_]+(?:['\u2019][^\W\d_]+)?")
_TAG = re.compile(r"[@#$]\w+", re.ASCII)
# Slang and very short posts look a little foreign, so the evidence must be strong.
_ODDS = 100


def reads_english_only(tokenizer: Any) -> bool:
    """Whether a tokenizer was made from English alone."""

    def is_one_token(word: str) -> bool:
        # Some tokenizers make a token of the space before a word.
        tokens = tokenizer.encode(f" {word}", add_special_tokens=False)
        return any(tokenizer.decode([token]).strip().lower() == word.lower() for token in tokens)

    return is_one_token("government") and sum(map(is_one_token, _IN_OTHER_LANGUAGES)) < 3


def is_other_language(text: str, languages: Collection[str] = ("en",)) -> bool:
    """Whether a text is plainly in none of these languages."""
    words = _WORD.findall(_TAG.sub(" ", LINK.sub(" ", html.unescape(text))))
    ranked = _identifier().rank(" ".join(words).lower())
    return bool(ranked[0][1] > _ODDS * max(odds for each, odds in ranked if each in languages))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
