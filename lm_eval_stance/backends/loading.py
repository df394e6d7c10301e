"""Loads a model for one of our own commands, as lm-eval's command line would."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from lm_eval.api.model import LM
from lm_eval.api.registry import get_model
from lm_eval.utils import simple_parse_args_string
from transformers import AutoConfig, AutoTokenizer

from lm_eval_stance.backends.arguments import HF_NAMES, defining
from lm_eval_stance.backends.cache_stamp import local_files
from lm_eval_stance.backends.chat import Chat
from lm_eval_stance.backends.hf.lm import StanceHFLM
from lm_eval_stance.backends.model import HarnessModel
from lm_eval_stance.backends.processes import launched
from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.secrets import protect, without_secrets
from lm_eval_stance.core.settings_files import once_each


@dataclass(frozen=True)
class ModelSpec:
    name: str
    backend: str = "hf"
    args: Mapping[str, Any] = field(default_factory=dict)  # lm-eval's --model_args
    adapter: str | None = None
    apply_chat_template: bool = False
    batch_size: str = "auto"
    device: str | None = None

    def __post_init__(self) -> None:
        protect(self.args)
        if not re.fullmatch(r"auto|[1-9]\d*", self.batch_size):
            raise StanceError(f"The batch size must be auto or a number, not {self.batch_size!r}.")
        if self.adapter and self.backend not in (*HF_NAMES, "vllm"):
            raise StanceError(f"The {self.backend} backend loads no adapters. Use hf or vllm.")
        if twice := [
            name for name, value in self._named.items() if self.args.get(name, value) != value
        ]:
            raise StanceError(f"The model's arguments name another {twice[0]}. Give it only once.")

    @property
    def model_args(self) -> dict[str, Any]:
        return self._named | dict(self.args)

    @property
    def _named(self) -> dict[str, Any]:
        adapter_key = "lora_local_path" if self.backend == "vllm" else "peft"
        named = {"pretrained" if self._is_local else "model": self.name}
        return named | ({adapter_key: self.adapter} if self.adapter else {})

    @property
    def public_args(self) -> dict[str, Any]:
        return dict(without_secrets(self.args))

    @property
    def label(self) -> str:
        return f"{self.name} + {self.adapter}" if self.adapter else self.name

    @property
    def identity(self) -> dict[str, Any]:
        """All that can change its answers, as far as can be told without loading it."""
        return {
            "backend": self.backend,
            "apply_chat_template": self.apply_chat_template,
            "args": {
                name: [value, [file for file in local_files(value) if _is_read(file[0])]]
                for name, value in defining(self.model_args).items()
            },
        }

    @property
    def on_cpu(self) -> bool:
        return (self.device or launched().device.type) == "cpu"

    def with_defaults(self, **args: Any) -> Self:
        return replace(self, args=args | dict(self.args))

    def model_type(self) -> str:
        with self._explained():
            return str(AutoConfig.from_pretrained(self.name, **self._hub_options).model_type)

    def token_counter(self) -> Callable[[str], int] | None:
        """Without loading the model. None if its tokenizer cannot be had."""
        name = self.args.get("tokenizer", self.name if self._is_local else None)
        if name is None:
            return None
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, **self._hub_options)
        except (OSError, ValueError):
            return None

        def count(prompt: str) -> int:
            if self.apply_chat_template and tokenizer.chat_template:
                turn = [{"role": "user", "content": prompt}]
                prompt = tokenizer.apply_chat_template(
                    turn, tokenize=False, add_generation_prompt=True
                )
            return len(tokenizer.encode(prompt, verbose=False))

        return count

    def load(self) -> LM:
        options: dict[str, Any] = {"batch_size": self.batch_size, "device": self.device}
        with self._explained():
            if self.backend in HF_NAMES:
                return StanceHFLM(**options | self.model_args)
            if self.batch_size == "auto" and self.backend != "vllm":
                options["batch_size"] = None  # the backend's own default
            given = {name: value for name, value in options.items() if value is not None}
            return get_model(self.backend)(**given | self.model_args)

    def chat(self, lm: LM) -> Chat:
        if not self.apply_chat_template:
            return Chat()
        chat = Chat(lm.apply_chat_template)
        try:
            chat.wrap("?")
        except (NotImplementedError, ValueError) as error:
            raise StanceError(
                f"{self.name} has no chat template. Run it without --apply-chat-template."
            ) from error
        return chat

    def harness_model(self, *, quiet: bool = False) -> HarnessModel:
        lm = self.load()
        return HarnessModel(lm, self.chat(lm), quiet=quiet)

    @property
    def _is_local(self) -> bool:
        return self.backend in (*HF_NAMES, "vllm", "sglang", "openvino", "ipex")

    @property
    def _hub_options(self) -> dict[str, Any]:
        options = ("revision", "subfolder", "token", "trust_remote_code")
        return {name: self.args[name] for name in options if name in self.args}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StanceError:
            raise
        except Exception as error:  # each backend fails in its own way
            with_adapter = f" with {self.adapter}" if self.adapter else ""
            raise StanceError(
                f"Cannot load {self.name}{with_adapter}: {one_line(error)}"
            ) from error


def _is_read(file_name: str) -> bool:
    return not file_name.startswith(".") and not file_name.endswith(".md")


def parse_pairs(text: str, option: str = "--model-args") -> dict[str, Any]:
    """`key=value,key=value`, read as lm-eval reads it."""
    if any("=" not in pair for pair in text.split(",") if pair.strip()):
        raise StanceError(f"{option} takes the form key=value,key=value.")
    # A value in braces or quotes may hold commas and names of its own.
    names = re.findall(r"(?:^|,)\s*([^,=]+?)\s*=", re.sub(r"""\{.*\}|".*?"|'.*?'""", "", text))
    once_each(((name, None) for name in names), option)
    return {key.strip(): value for key, value in simple_parse_args_string(text).items()}
