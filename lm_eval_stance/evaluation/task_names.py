"""Expands groups, tags and wildcards into stance tasks, without loading any."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import filter as matching
from functools import cache
from typing import Any

import yaml
from lm_eval.tasks import TaskManager

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.gold_file import CUSTOM
from lm_eval_stance.harness.plugin import TASKS_FOLDER


@dataclass(frozen=True)
class TaskName:
    name: str
    dataset: str
    scheme: str

    @property
    def likelihood(self) -> bool:
        return self.name.endswith("_ll")


def task_manager(metadata: Mapping[str, Any] | None = None) -> TaskManager:
    """Without lm-eval's own tasks, which take seconds to index."""
    return TaskManager(
        include_path=str(TASKS_FOLDER), include_defaults=False, metadata=dict(metadata or {})
    )


@cache
def task_version() -> int:
    template = yaml.load((TASKS_FOLDER / "_generate_yaml").read_bytes(), yaml.BaseLoader)
    return int(template["metadata"]["version"])


def expand(names: Iterable[str]) -> list[TaskName]:
    manager = task_manager()
    index, tasks = manager.task_index, []
    for pattern in names:
        matches = matching(manager.all_tasks, pattern.lower())
        # Those need a file, so a wildcard reaches them only by name.
        matches = [name for name in matches if CUSTOM in pattern.lower() or CUSTOM not in name]
        if not matches:
            close = get_close_matches(pattern.lower(), manager.all_tasks, 1)
            hint = f"Did you mean {close[0]}?" if close else "Names look like stance_semeval_fsp."
            raise StanceError(f"Unknown stance task {pattern!r}. {hint}")
        for name in matches:
            if name in manager.all_tags:
                tasks += sorted(index[name].tags)
            else:
                tasks += index[name].cfg["task"] if name in manager.all_groups else [name]
    return [
        TaskName(name, index[name].cfg["dataset_name"], index[name].cfg["scheme"])
        for name in dict.fromkeys(tasks)
    ]
