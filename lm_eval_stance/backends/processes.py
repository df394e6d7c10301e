"""Sharing between the processes of a distributed run."""

import os
from datetime import timedelta
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from lm_eval.api.model import LM

Item = TypeVar("Item")


def launched() -> Any:
    """This process's place among those that `accelerate launch` started, if it did."""
    no_device = not torch.accelerator.is_available() and int(os.environ.get("WORLD_SIZE", 1)) > 1
    # Not told that they are on CPUs, the processes would each take themselves for the only one.
    on_cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or no_device
    return PartialState(cpu=on_cpu, timeout=timedelta(weeks=52))  # shares can end hours apart


def from_all_processes(lm: LM, items: list[Item]) -> list[Item]:
    """Every process's items. All processes must call this, in the same order."""
    if lm.world_size == 1:
        return items
    # lm-eval can only gather to one process at a time.
    gathered = [lm.gather_object(items, dst=rank) for rank in range(lm.world_size)]
    return [item for share in gathered[lm.rank] for item in share]
