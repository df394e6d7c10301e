"""This process's place among those that `accelerate launch` started, if it did."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from lm_eval_stance.core.errors import StanceError, explained

Item = TypeVar("Item")

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_VISIBLE_AT_START = os.environ.get(_VISIBLE)


class Processes:
    """torch takes seconds to import, so a process that runs alone does without it."""

    def __init__(self, *, alone: bool = False) -> None:
        is_launched = not alone and int(os.environ.get("WORLD_SIZE", 1)) > 1
        self._state = launched() if is_launched else None
        self.rank: int = self._state.process_index if self._state else 0
        self.count: int = self._state.num_processes if self._state else 1
        self.is_main = self.rank == 0

    def wait_for_all(self) -> None:
        if self._state:
            self._state.wait_for_everyone()

    @contextmanager
    def main_first(self) -> Iterator[None]:
        if not self.is_main:
            self.wait_for_all()
        yield
        if self.is_main:
            self.wait_for_all()

    def gather(self, own: Item) -> list[Item]:
        """Every process's item, by rank. All processes must call this, in the same order."""
        if not self._state:
            return [own]
        from accelerate.utils import gather_object

        return list(gather_object([own]))


def launched() -> Any:
    """The state of accelerate, once the processes have found one another."""
    import torch
    from accelerate import PartialState
    from accelerate.utils import parse_flag_from_env

    no_device = not torch.accelerator.is_available() and int(os.environ.get("WORLD_SIZE", 1)) > 1
    # Not told that they are on CPUs, the processes would each take themselves for the only one.
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or no_device
    state = PartialState(cpu=on_cpu, timeout=timedelta(weeks=52))  # shares can end hours apart
    atexit.unregister(_disband)
    atexit.register(_disband)
    return state


def _disband() -> None:
    """Ends the processes' group. Left to itself, it sometimes aborts a job that has finished."""
    from torch import distributed

    if distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()


def confine_to(device: str | None) -> str | None:
    """Hides all other GPUs, for a library that would take the first. Gives the device's new name.

    This must come before anything has used CUDA.
    """
    kind, _, number = (device or "").partition(":")
    if kind != "cuda" or not number.isdecimal():
        return device
    visible = _VISIBLE_AT_START.split(",") if _VISIBLE_AT_START is not None else None
    if visible is not None and int(number) >= len(visible):
        raise StanceError(f"There is no {device}: {_VISIBLE} is {_VISIBLE_AT_START!r}.")
    os.environ[_VISIBLE] = visible[int(number)].strip() if visible else number
    return "cuda"


def free_memory() -> None:
    """Gives back the memory of models that are no longer in use, which torch would hold on to."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch and torch.backends.mps.is_available():
        torch.mps.empty_cache()


def check_device(device: str | None) -> None:
    """Refuses a device that this machine lacks."""
    import torch

    with explained(f"There is no device {device} here"):
        torch.empty(0, device=device)


def default_device() -> str:
    """This process's own GPU, if there is one."""
    import torch

    if Processes().count > 1:
        return str(launched().device)
    found = torch.accelerator.current_accelerator(check_available=True)
    return found.type if found else "cpu"
