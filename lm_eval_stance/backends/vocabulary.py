"""What a model's tokenizer shows that it cannot read."""

import re
from functools import cache
from typing import Any

from lm_eval_stance.core.post_text import LINK
from lm_eval_stance.core.posts import Post

UNKNOWN_TOKENS = "unknown tokens"
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+")
_NOT_LANGUAGE = re.compile(r"@\w+|&\w+;", re.ASCII)


class Vocabulary:
    """Tells which posts a tokenizer cannot spell."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._lacks = cache(self._is_unknown)

    def cannot_read(self, post: Post) -> str | None:
        return UNKNOWN_TOKENS if any(map(self._mostly_unknown, (post.text, post.target))) else None

    def _mostly_unknown(self, text: str) -> bool:
        """Whether most of a text's letters are unknown tokens, as a whole Chinese sentence can be
        one."""
        if text.isascii() or getattr(self._tokenizer, "unk_token_id", None) is None:
            return False
        text = _NOT_LANGUAGE.sub(" ", LINK.sub(" ", text))
        words = _WORD.findall(text) or text.split()
        lost = sum(len(word) for word in words if any(map(self._lacks, word)))
        return lost > sum(map(len, words)) / 2

    def _is_unknown(self, character: str) -> bool:
        tokens = self._tokenizer.encode(character, add_special_tokens=False)
        return self._tokenizer.unk_token_id in tokens
