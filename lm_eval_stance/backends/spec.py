"""The model that a user asked for, before anything is loaded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from lm_eval_stance.backends.arguments import HF_NAMES, QUANTIZATIONS
from lm_eval_stance.backends.sameness import defining
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.secrets import protect

SERVER_BACKEND = "server"


@dataclass(frozen=True)
class ModelSpec:
    """A model's name, with how and where it is to run."""

    name: str
    backend: str = "hf"
    args: Mapping[str, Any] = field(default_factory=dict)  # lm-eval's --model_args
    adapter: str | None = None
    apply_chat_template: bool = False
    batch_size: str = "auto"
    device: str | None = None
    label_map: str = ""  # what a classifier's labels mean
    server: str | None = field(default=None, repr=False)  # an OpenAI-compatible base URL
    loaded_weights: str = ""  # of a model that came loaded, whose name says nothing of them
    # An encoder's arguments that we chose, which give way to the user's and do not name the model.
    unless_given: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        protect({**self.args, "server": self.server})
        if self.is_quantized and (self.server or self.backend not in HF_NAMES):
            raise StanceError("--quantize is for a model that the hf backend loads.")
        if self.args.get("tp_plan"):
            raise StanceError(
                "Stance tasks cannot run under tp_plan, whose processes must all do the same work. "
                "Use parallelize=True, or vllm with tensor_parallel_size."
            )
        if self.server:
            self._settle_server(self.server)
        if not re.fullmatch(r"auto|[1-9]\d*", self.batch_size):
            raise StanceError(f"The batch size must be auto or a number, not {self.batch_size!r}.")
        if self.adapter and self.backend not in (*HF_NAMES, "vllm"):
            raise StanceError(f"The {self.backend} backend loads no adapters. Use hf or vllm.")
        for name, value in self._named.items():
            if self.args.get(name, value) != value:
                raise StanceError(f"The model's arguments name another {name}. Give it only once.")

    def _settle_server(self, server: str) -> None:
        from lm_eval_stance.backends.server.address import ServerOptions, base_url

        if self.backend not in ("hf", SERVER_BACKEND):
            raise StanceError("Give --server or --backend, not both.")
        if self.adapter or self.device:
            raise StanceError("A server loads its own model, so it takes no adapter or device.")
        ServerOptions.of(self.args)
        settled = {"server": base_url(server), "backend": SERVER_BACKEND}
        for name, value in (settled | {"apply_chat_template": True}).items():
            object.__setattr__(self, name, value)

    @property
    def model_args(self) -> dict[str, Any]:
        return self._named | dict(self.args)

    @property
    def label(self) -> str:
        return f"{self.name} + {self.adapter}" if self.adapter else self.name

    @property
    def fingerprint(self) -> dict[str, Any]:
        """All that can change its answers, as far as can be told without loading it."""
        args = {}
        for name, value in defining(self.model_args).items():
            read = [file for file in local_files(value) if not re.match(r"\.|.*\.md$", file[0])]
            args[name] = [value, read]
        if self.label_map:
            args["label_map"] = [self.label_map, []]
        if self.loaded_weights:
            args["loaded_weights"] = [self.loaded_weights, []]
        return {
            "backend": self.backend,
            "apply_chat_template": self.apply_chat_template,
            "args": args,
        }

    @property
    def is_quantized(self) -> bool:
        return any(self.args.get(f"load_in_{bits}") for bits in QUANTIZATIONS)

    @property
    def is_local(self) -> bool:
        return self.backend in (*HF_NAMES, "vllm", "sglang", "openvino", "ipex")

    @property
    def hub_options(self) -> dict[str, Any]:
        options = ("revision", "subfolder", "token", "cache_dir", "trust_remote_code")
        return {name: self.args[name] for name in options if name in self.args}

    def with_defaults(self, **args: Any) -> Self:
        return replace(self, args=args | dict(self.args))

    @property
    def _named(self) -> dict[str, Any]:
        named = {"pretrained" if self.is_local else "model": self.name}
        if self.server:
            named["base_url"] = self.server
        if self.adapter:
            named["lora_local_path" if self.backend == "vllm" else "peft"] = self.adapter
        return named


def local_files(location: object) -> list[tuple[str, int, int]]:
    """The name, size and time of each file at a local path, so that retraining in place shows."""
    if not isinstance(location, str) or not location:
        return []
    path = Path(location)
    try:
        files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    except OSError:  # not a path at all
        return []
