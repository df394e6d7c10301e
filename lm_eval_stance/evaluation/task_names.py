"""The stance tasks, groups and tags, and what a name or wildcard stands for."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import filter as matching
from itertools import product

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.catalog import BENCHMARK, CUSTOM, DATASETS
from lm_eval_stance.prompts.schemes import SCHEMES


@dataclass(frozen=True)
class TaskName:
    dataset: str
    scheme: str  # with any `_ll`

    def __str__(self) -> str:
        return f"stance_{self.dataset}_{self.scheme}"


def tags() -> dict[str, list[TaskName]]:
    found = {}
    for suffix in ("", "_ll"):
        schemes = [scheme + suffix for scheme in SCHEMES]
        for dataset in (*DATASETS, CUSTOM):
            found[f"stance_{dataset}{suffix}"] = [TaskName(dataset, each) for each in schemes]
        found[f"stance{suffix}"] = [TaskName(*pair) for pair in product(BENCHMARK, schemes)]
    return found


def groups() -> dict[str, list[TaskName]]:
    """Unlike a tag, a group has a mean."""
    found, open_ones = {}, [name for name in BENCHMARK if not DATASETS[name].needs_acceptance]
    for suffix in ("", "_ll"):
        for scheme in SCHEMES:
            found[f"stance_{scheme}{suffix}"] = [TaskName(d, scheme + suffix) for d in BENCHMARK]
        found[f"stance_open{suffix}"] = [TaskName(name, f"fsp{suffix}") for name in open_ones]
    return found


def expand(names: Iterable[str]) -> list[TaskName]:
    known = tags() | groups()
    known |= {str(task): [task] for tasks in known.values() for task in tasks}
    found = []
    for pattern in map(str.lower, names):
        # The custom tasks need a file, so a wildcard reaches them only by name.
        matches = [
            n for n in matching(sorted(known), pattern) if CUSTOM in pattern or CUSTOM not in n
        ]
        if not matches:
            close = get_close_matches(pattern, known, 1)
            hint = f"Did you mean {close[0]}?" if close else "Names look like stance_semeval_fsp."
            raise StanceError(f"Unknown stance task {pattern!r}. {hint}")
        found += [task for name in matches for task in known[name]]
    return list(dict.fromkeys(found))
