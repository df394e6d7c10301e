"""llama.cpp with parallel sequences, run as its server runs them, but with no HTTP between."""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llama_cpp as llama
import numpy as np
import torch
from gguf_file import write_gguf

from lm_eval_stance.backends.hf.decoding import Ending
from lm_eval_stance.backends.hf.scheduling import common_length

_ROOM, _TOKENS_A_BATCH = 2048, 16_384


@dataclass
class _Slot:
    cached: list[int] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)
    output: list[int] = field(default_factory=list)
    request: int | None = None


class LlamaCpp:
    """A waiting row takes a finished one's slot, and keeps the start that the two share."""

    def __init__(self, model: Any, tokenizer: Any, slots: int) -> None:
        loading, running = llama.llama_model_default_params(), llama.llama_context_default_params()
        loading.n_gpu_layers = 0 if model.device.type == "cpu" else -1
        running.n_seq_max, running.n_ctx, running.n_batch = slots, slots * _ROOM, _TOKENS_A_BATCH
        running.n_threads = running.n_threads_batch = torch.get_num_threads()
        running.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        with TemporaryDirectory() as folder:
            path = write_gguf(model, tokenizer, Path(folder, "model.gguf"))
            weights = llama.llama_model_load_from_file(bytes(path), loading)
        self._context = llama.llama_init_from_model(weights, running)
        self._batch = llama.llama_batch_init(_TOKENS_A_BATCH, 0, 1)
        self._slots, self._tokenizer = [_Slot() for _ in range(slots)], tokenizer

    def generate_until(self, requests: list[Any]) -> list[str]:
        asked, tokenizer = requests[0].args[1], self._tokenizer
        ending = Ending(tokenizer, [tokenizer.eos_token_id], asked["until"], ())
        prompts = [tokenizer.encode(request.args[0]) for request in requests]
        waiting = deque(sorted(range(len(prompts)), key=lambda at: -len(prompts[at])))
        replies, memory = dict[int | None, str](), llama.llama_get_memory(self._context)
        while len(replies) < len(prompts):
            for number, slot in enumerate(self._slots):
                has_room = sum(len(each.unread) for each in self._slots) + _ROOM <= _TOKENS_A_BATCH
                if slot.request is None and waiting and has_room:
                    slot.request = waiting.popleft()
                    prompt = prompts[slot.request]
                    kept = common_length(slot.cached, prompt[:-1])
                    llama.llama_memory_seq_rm(memory, number, kept, -1)
                    slot.cached, slot.unread, slot.output = prompt[:kept], prompt[kept:], []
            for slot, token in self._step():
                slot.output.append(token)
                slot.unread = [token]
                if len(slot.output) == asked["max_gen_toks"] or ending.reached(slot.output):
                    replies[slot.request] = ending.text(slot.output)
                    slot.request, slot.unread = None, []
        return [replies[at] for at in range(len(prompts))]

    def _step(self) -> list[tuple[_Slot, int]]:
        """Reads every slot's new tokens in one batch, and gives each one's likeliest next."""
        batch, at, ends = self._batch, 0, []
        for number, slot in enumerate(self._slots):
            for token in slot.unread:
                batch.token[at], batch.pos[at], batch.logits[at] = token, len(slot.cached), False
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, number
                slot.cached.append(token)
                at += 1
            if slot.unread:
                batch.logits[at - 1] = True
                ends.append((slot, at - 1))
        batch.n_tokens = at
        if llama.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not read a batch")
        logits = (llama.llama_get_logits_ith(self._context, end) for _, end in ends)
        shape = (len(self._tokenizer),)
        best = (int(np.ctypeslib.as_array(each, shape).argmax()) for each in logits)
        return [(slot, token) for (slot, _), token in zip(ends, best, strict=True)]
