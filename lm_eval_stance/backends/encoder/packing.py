"""Puts a post and all its hypotheses into one sequence, so that the post is read once.

The sequence is the post, and then each hypothesis with a first token of its own. Positions put that
token at 0, the post from 1 and each hypothesis straight after the post, as in a plain pair. A
hypothesis sees itself and the post. The post sees all of them, each at a share of its weight. With
one hypothesis this is the plain pair.
"""

from collections.abc import Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

Tokens = dict[str, list[int]]  # of one sequence, as a tokenizer names them
_POST = 0  # in `parts`, where the hypotheses count from 1


def packed(pairs: Sequence[Tokens], second_starts: Sequence[int]) -> Tokens:
    """One sequence for pairs that share their first text, given where each one's second starts."""
    post_end = min(second_starts)  # a long post is cut shortest beside the longest hypothesis
    post = pairs[second_starts.index(post_end)]
    tokens = {name: values[1:post_end] for name, values in post.items()}
    positions, parts = list(range(1, post_end)), [_POST] * (post_end - 1)
    for part, (pair, start) in enumerate(zip(pairs, second_starts, strict=True), 1):
        for name, values in pair.items():
            tokens[name] += [values[0], *values[start:]]
        length = len(pair["input_ids"]) - start
        positions += [0, *range(post_end, post_end + length)]
        parts += [part] * (length + 1)
    return tokens | {"position_ids": positions, "parts": parts}


def outputs_of(tokens: Tokens) -> int:
    """How many rows of logits a sequence gives."""
    return tokens["parts"][-1] if "parts" in tokens else 1


def padded(rows: Sequence[Tokens], pad_id: int) -> dict[str, torch.Tensor]:
    """The sequences as one batch."""
    return {
        name: pad_sequence(
            [torch.tensor(row[name]) for row in rows], True, pad_id if name == "input_ids" else 0
        )
        for name in rows[0]
    }


def attention_bias(parts: torch.Tensor, is_token: torch.Tensor) -> torch.Tensor:
    """What is added to each attention score: by sequence, asking token and asked token."""
    asking, asked = parts[:, :, None], parts[:, None, :]
    share = -parts.amax(1).clamp(min=1).log()[:, None, None]
    across = torch.where(asking == _POST, share, -torch.inf)
    bias = across.where((asked != _POST) & (asked != asking), 0)
    return bias.masked_fill(~is_token[:, None, :], -torch.inf)
