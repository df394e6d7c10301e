"""Sharing between the processes of a distributed run."""

from typing import TypeVar

from lm_eval.api.model import LM

Item = TypeVar("Item")


def from_all_processes(lm: LM, items: list[Item]) -> list[Item]:
    """Every process's items. All processes must call this, in the same order."""
    if lm.world_size == 1:
        return items
    # lm-eval can only gather to one process at a time.
    gathered = [lm.gather_object(items, dst=rank) for rank in range(lm.world_size)]
    return [item for share in gathered[lm.rank] for item in share]
