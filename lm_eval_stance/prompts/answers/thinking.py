"""The marks that models put around their thinking."""

import re

THINK_START, THINK_END = "<think>", "</think>"
CHANNEL_TOKENS = "<|channel|>", "<|message|>"  # gpt-oss's
THINKING_TOKENS = THINK_START, *CHANNEL_TOKENS

_NAME = r"(?:\w+:)?(?:think|thinking|thought|scratchpad)"
# gpt-oss's channels come with their special tokens, or run together where those were dropped.
_START = re.compile(
    rf"(?i:[<\[◁]{_NAME}[>\]▷])|<\|begin_of_thought\|>|<\|channel\|?>\s*(?:analysis|thought)"
    r"|\A\s*(?:assistant)?analysis(?=[A-Z\"])"
)
_END = re.compile(
    rf"(?i:[<\[◁]/{_NAME}[>\]▷])|<\|end_of_thought\|>|<channel\|>|assistantfinal"
    r"|<\|channel\|>\s*final.{0,40}?<\|message\|>"
)


def drop_thinking(output: str) -> str | None:
    """What follows a model's thinking, or None if the thinking never ended."""
    visible = _END.split(output)[-1]
    return None if _START.search(visible) else visible


def opens_thinking(output: str) -> bool:
    """Whether an output starts to think before it answers."""
    return _START.search(output) is not None
