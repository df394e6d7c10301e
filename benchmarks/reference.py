"""Plain transformers, one request at a time: the right answers, and the work that they need."""

from typing import Any

import torch

Call = tuple[str, list[Any]]  # an lm-eval method and its requests
Tokens = tuple[int, ...]


class OneRowLoop:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._encoder_decoder = model.config.is_encoder_decoder
        self._seen: set[tuple[Tokens, Tokens]] = set()  # prompts and their continuations

    def generate_until(self, requests: list[Any]) -> list[str]:
        return [self._generate(*request.args) for request in requests]

    def loglikelihood(self, requests: list[Any]) -> list[tuple[float]]:
        return [(self._score(*request.args),) for request in requests]

    def note(self, prompt: str, output: str) -> None:
        """Counts the work of a generation that would take this loop too long."""
        new = self._tokenizer.encode(output, add_special_tokens=False)
        self._seen.add((tuple(self._tokenizer.encode(prompt)), tuple(new or [0])))

    def needed_flops(self) -> float:
        """The linear layers' work, if no token were padding or computed twice."""
        sizes = {
            name: module.weight.numel()
            for name, module in self._model.named_modules()
            if isinstance(module, torch.nn.Linear)
        }
        predictions = len({(p, new[:n]) for p, new in self._seen for n in range(len(new))})
        if self._encoder_decoder:
            per_prompt_token = sum(
                size
                for name, size in sizes.items()
                if name.startswith("encoder")
                or name.endswith(("EncDecAttention.k", "EncDecAttention.v"))
            )
            per_prediction = sum(sizes.values()) - per_prompt_token
            read = sum(map(len, {prompt for prompt, _ in self._seen}))
        else:
            per_prediction = sum(sizes.values())
            per_prompt_token = per_prediction - sizes["lm_head"]
            read = len({prompt[:n] for prompt, _ in self._seen for n in range(1, len(prompt))})
        return 2.0 * (read * per_prompt_token + predictions * per_prediction)

    def _generate(self, prompt: str, settings: dict[str, Any]) -> str:
        inputs = self._tokenizer(prompt, return_tensors="pt").to(self._model.device)
        start = 1 if self._encoder_decoder else inputs.input_ids.shape[1]

        def text_of(ids: torch.Tensor) -> str:
            return str(self._tokenizer.decode(ids[0, start:], skip_special_tokens=True))

        def stopped(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            text = text_of(ids)
            return ids.new_tensor([any(stop in text for stop in settings["until"])]).bool()

        ids = self._model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=settings["max_gen_toks"],
            stopping_criteria=[stopped],
        )
        self._seen.add((tuple(inputs.input_ids[0].tolist()), tuple(ids[0, start:].tolist())))
        text = text_of(ids)
        for stop in settings["until"]:
            text = text.partition(stop)[0]
        return text

    @torch.no_grad()
    def _score(self, prompt: str, word: str) -> float:
        context = self._tokenizer.encode(prompt)
        target = self._tokenizer.encode(word, add_special_tokens=False)
        self._seen.add((tuple(context), tuple(target)))
        ids = torch.tensor([context + target], device=self._model.device)
        if self._encoder_decoder:
            output = self._model(ids[:, : len(context)], labels=ids[:, len(context) :])
        else:
            output = self._model(ids[:, :-1], logits_to_keep=len(target))
        return float(output.logits[0].log_softmax(-1)[range(len(target)), target].sum())
