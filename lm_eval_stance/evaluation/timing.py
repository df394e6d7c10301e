"""How long a sweep's model took over a task's rows, and on what."""

import platform
from dataclasses import dataclass

from lm_eval_stance.backends.processes import default_device
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.predictors import baselines


@dataclass(frozen=True)
class Timing:
    """How long a task's rows took, and on what."""

    seconds: float  # without loading or fitting the model, and without the probes
    hardware: str


def describe_hardware(identity: ModelIdentity, device: str | None, processes: int) -> str:
    """What a model ran on, in a few words."""
    if identity.server:
        return "a server"
    name = f"{platform.machine()} CPU"
    if identity.backend != baselines.SCHEME:
        import torch

        device = device or default_device()
        if device == "cpu":
            threads = torch.get_num_threads()
            name += f", {threads} threads" if threads > 1 else ", 1 thread"
        # To start CUDA only for a name would break the processes that vLLM forks.
        elif torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            visible = range(torch.cuda.device_count())
            name = " or ".join(sorted(set(map(torch.cuda.get_device_name, visible))))
        else:
            name = device
    return name if processes == 1 else f"{name}, {processes} processes"
