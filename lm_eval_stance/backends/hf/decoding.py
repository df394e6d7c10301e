"""Continues a batch: greedily, with `generate`, or along given words."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import RepetitionPenaltyLogitsProcessor

from lm_eval_stance.backends.hf.batches import (
    Batch,
    EncoderDecoderBatch,
    Tokens,
    pad,
)
from lm_eval_stance.backends.hf.decoder_batch import DecoderBatch
from lm_eval_stance.backends.lm.requests import before_stop

_REFILL_PARTS = 8


def end_tokens(lm: Any, declared: int | list[int] | None) -> set[int]:
    """The tokens that end a generation.

    `declared` is a generation config's `eos_token_id`. lm-eval adds the tokenizer's own.
    """
    ends = [*(declared if isinstance(declared, list) else [declared]), lm.eot_token_id]
    return {token for token in ends if token is not None}


class Ending:
    """Where a reply ends, and its text up to there."""

    def __init__(
        self, tokenizer: Any, end_ids: Collection[int], stop: Sequence[str], shown: Collection[str]
    ) -> None:
        """Sets what ends a generation. `shown` are special tokens that must survive decoding."""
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


@dataclass(frozen=True)
class Greedy:
    """Our own loop, because `generate` goes on computing rows that have finished."""

    new_tokens: int
    ending: Ending
    repetition_penalty: float

    def run(
        self,
        batch: DecoderBatch | EncoderDecoderBatch,
        slots: int,
        rows: Sequence[Tokens],
        shared: Sequence[int],
        seen: Sequence[Tokens],
    ) -> Iterator[tuple[int, list[int]]]:
        """Generates greedily, giving each row's place and output as it finishes.

        `seen` is what a penalty counts.
        """
        outputs: list[list[int]] = [[] for _ in rows]
        live: list[int] = []
        started = 0
        while live or started < len(rows):
            # A few at a time, as prompts are read faster together.
            if started < len(rows) and slots - len(live) >= slots / _REFILL_PARTS:
                joining = slice(started, started + slots - len(live))
                batch.add(rows[joining], shared[joining])
                live += range(len(rows))[joining]
                started = joining.stop
            tokens = self._choose(batch.logits, ([*seen[row], *outputs[row]] for row in live))
            going = []
            for place, (row, token) in enumerate(zip(live, tokens.tolist(), strict=True)):
                outputs[row].append(token)
                if len(outputs[row]) == self.new_tokens or self.ending.reached(outputs[row]):
                    yield row, outputs[row]
                else:
                    going.append(place)
            if len(going) < len(live):
                kept = _with_fewest_moves(going)
                batch.keep(kept)
                live, tokens = [live[place] for place in kept], tokens[kept]
            if live:
                batch.advance(tokens)

    def _choose(self, logits: torch.Tensor, history: Iterable[Tokens]) -> torch.Tensor:
        if self.repetition_penalty != 1:
            penalise = RepetitionPenaltyLogitsProcessor(float(self.repetition_penalty))
            logits = penalise(pad(list(history), "left", logits.device)[0], logits.float())
        return logits.argmax(-1)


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

    def finished(so_far: torch.Tensor, *_args: object, **_kwargs: object) -> torch.Tensor:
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
