"""Continues a batch: greedily, with `generate`, or along given words."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from transformers import RepetitionPenaltyLogitsProcessor

from lm_eval_stance.backends.hf.batches import (
    Batch,
    DecoderBatch,
    EncoderDecoderBatch,
    Tokens,
    pad,
)
from lm_eval_stance.backends.requests import before_stop


def end_tokens(lm: Any, declared: int | list[int] | None) -> set[int]:
    """`declared` is a generation config's `eos_token_id`. lm-eval adds the tokenizer's own."""
    ends = [*(declared if isinstance(declared, list) else [declared]), lm.eot_token_id]
    return {token for token in ends if token is not None}


class Ending:
    """Where a reply ends, and its text up to there."""

    def __init__(
        self, tokenizer: Any, end_ids: Collection[int], stop: Sequence[str], shown: Collection[str]
    ) -> None:
        """`shown` are special tokens that must survive decoding."""
        self._tokenizer = tokenizer
        self._stop = [text for text in stop if text]
        self._tail = max((len(text.encode()) for text in self._stop), default=0)
        special = {
            token.content: token_id
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special
        }
        self._dropped = {*special.values(), *tokenizer.all_special_ids}
        self._dropped -= {special.get(text) for text in shown}
        self.end_ids = {*end_ids, *(special[text] for text in self._stop if text in special)}

    def reached(self, tokens: Tokens) -> bool:
        if tokens[-1] in self.end_ids:
            return True
        # A tail is cheap to decode, but only the whole is sure to decode as the result will.
        return bool(self._stop) and all(
            any(text in decoded for text in self._stop)
            for decoded in map(self._decode, (tokens[-self._tail :], tokens))
        )

    def text(self, tokens: Tokens) -> str:
        end = next((i for i, token in enumerate(tokens) if token in self.end_ids), len(tokens))
        return before_stop(self._decode(tokens[:end]), self._stop)

    def _decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode([t for t in tokens if t not in self._dropped]))


def greedy(
    batch: DecoderBatch | EncoderDecoderBatch,
    seen: Sequence[Tokens],
    new_tokens: int,
    ending: Ending,
    repetition_penalty: float,
) -> list[list[int]]:
    """Our own loop, because `generate` goes on computing rows that have finished."""
    outputs: list[list[int]] = [[] for _ in seen]
    live = list(range(len(seen)))
    penalise = None
    if repetition_penalty != 1:
        penalise = RepetitionPenaltyLogitsProcessor(float(repetition_penalty))
        history, _ = pad(seen, "left", batch.logits.device)
    for step in range(1, new_tokens + 1):
        logits = penalise(history, batch.logits.float()) if penalise else batch.logits
        tokens = logits.argmax(-1)
        for row, token in zip(live, tokens.tolist(), strict=True):
            outputs[row].append(token)
        going = [place for place, row in enumerate(live) if not ending.reached(outputs[row])]
        if not going or step == new_tokens:
            break
        kept = _with_fewest_moves(going)
        if penalise:
            history = torch.cat([history, tokens[:, None]], dim=1)[kept]
        if len(kept) < len(live):
            batch.keep(kept)
            live, tokens = [live[place] for place in kept], tokens[kept]
        batch.advance(tokens)
    return outputs


def _with_fewest_moves(places: list[int]) -> list[int]:
    """The places reordered so that the last ones fill the gaps and the others stay put."""
    staying = set(places)
    movers = (place for place in places if place >= len(places))
    return [place if place in staying else next(movers) for place in range(len(places))]


def plain_generate(
    lm: Any, rows: Sequence[Tokens], new_tokens: int, ending: Ending, settings: Mapping[str, Any]
) -> list[list[int]]:
    encoder_decoder = lm.backend == "seq2seq"
    ids, mask = pad(rows, "right" if encoder_decoder else "left", lm.device)
    start = 1 if encoder_decoder else ids.shape[1]

    def finished(so_far: torch.Tensor, *_args: Any, **_kwargs: Any) -> torch.Tensor:
        done = [ending.reached(row) for row in so_far[:, start:].tolist()]
        return torch.tensor(done, device=so_far.device)

    fixed = {
        "max_new_tokens": new_tokens,
        "max_length": None,
        "num_return_sequences": 1,
        "return_dict_in_generate": False,
        "eos_token_id": sorted(ending.end_ids) or None,
        "pad_token_id": lm.tokenizer.pad_token_id,
    }
    output = lm.model.generate(
        input_ids=ids, attention_mask=mask, stopping_criteria=[finished], **{**settings, **fixed}
    )
    return list(output[:, start:].tolist())


def score_words(
    batch: Batch, words: Collection[tuple[int, ...]]
) -> dict[tuple[int, ...], list[tuple[float, bool]]]:
    """For each word, every row's log-likelihood of it and whether it is the greedy choice.

    The words are walked as a tree, so a token costs a pass only if another follows it.
    """
    log_probabilities = batch.logits.float().log_softmax(-1)
    best = log_probabilities.argmax(-1)
    scores: dict[tuple[int, ...], list[tuple[float, bool]]] = {}
    for first in dict.fromkeys(word[0] for word in words):
        here = list(
            zip(log_probabilities[:, first].tolist(), (best == first).tolist(), strict=True)
        )
        scores[first,] = here
        if rests := [word[1:] for word in words if word[0] == first and word[1:]]:
            batch.advance(torch.full_like(best, first))
            for rest, later in score_words(batch, rests).items():
                scores[first, *rest] = [
                    (a + b, a_greedy and b_greedy)
                    for (a, a_greedy), (b, b_greedy) in zip(here, later, strict=True)
                ]
            batch.rewind()
    return scores
