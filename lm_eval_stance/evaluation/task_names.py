"""The stance tasks, groups and tags, and what a name or wildcard stands for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import filter as matching
from itertools import product

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.catalog import BENCHMARK, CUSTOM, DATASETS, MULTILINGUAL
from lm_eval_stance.datasets.quick import QUICK, QUICK_PARTS, QUICK_SCHEME
from lm_eval_stance.evaluation.study import STUDY, Study
from lm_eval_stance.prompts.wording import SCHEMES

_SUFFIXES = ("", "_ll")


@dataclass(frozen=True)
class TaskName:
    """A task's name, as its dataset and its scheme."""

    dataset: str
    scheme: str  # with any `_ll`

    def __str__(self) -> str:
        name = f"stance_{self.dataset}_{self.scheme}"
        # The quick suite has one scheme, and a wildcard over datasets should not reach its parts.
        return name.replace(f"_{QUICK_SCHEME}", "") if self.dataset in QUICK_PARTS else name


class TaskNames:
    """The names of our tasks, groups and tags, and of those that a study adds."""

    def __init__(self, study: Study | None = None) -> None:
        own_datasets = study.dataset_names if study else []
        own_schemes = study.wording.own_schemes if study else []
        self.tags: dict[str, list[TaskName]] = {}
        self.groups: dict[str, list[TaskName]] = {}  # unlike a tag, a group has a mean
        for suffix in _SUFFIXES:
            self._add_ours(suffix)
            for dataset in own_datasets:
                self.tags[f"stance_{dataset}{suffix}"] = _tasks(
                    [dataset], [*SCHEMES, *own_schemes], suffix
                )
            for scheme in own_schemes:
                self.groups[f"stance_{scheme}{suffix}"] = _tasks(BENCHMARK, [scheme], suffix)
            for scheme in (*SCHEMES, *own_schemes) if own_datasets else ():
                tasks = _tasks(own_datasets, [scheme], suffix)
                self.groups[f"stance_{STUDY}_{scheme}{suffix}"] = tasks
        chosen = (own_schemes or [QUICK_SCHEME]) if own_datasets else []
        self.of_the_study = [f"stance_{STUDY}_{scheme}" for scheme in chosen]
        listed = [task for tasks in (self.tags | self.groups).values() for task in tasks]
        listed += [task for end in _SUFFIXES for task in _tasks(_scored(), own_schemes, end)]
        self.tasks = list(dict.fromkeys(listed))
        uses = Counter([*map(str, self.tasks), *self.tags, *self.groups])
        if study and (clashes := [name for name, count in uses.items() if count > 1]):
            raise StanceError(f"Cannot use {study.path}: two tasks would be named {clashes[0]}.")

    def _add_ours(self, suffix: str) -> None:
        for dataset in (*_scored(), CUSTOM):
            self.tags[f"stance_{dataset}{suffix}"] = _tasks([dataset], SCHEMES, suffix)
        self.tags[f"stance{suffix}"] = _tasks(BENCHMARK, SCHEMES, suffix)
        open_ones = [name for name in BENCHMARK if not DATASETS[name].needs_acceptance]
        groups = {scheme: _tasks(BENCHMARK, [scheme], suffix) for scheme in SCHEMES} | {
            "open": _tasks(open_ones, ["fsp"], suffix),
            QUICK: _tasks(QUICK_PARTS, [QUICK_SCHEME], suffix),
            "multilingual": _tasks(MULTILINGUAL, [QUICK_SCHEME], suffix),
        }
        self.groups |= {f"stance_{name}{suffix}": tasks for name, tasks in groups.items()}

    def expand(self, patterns: Iterable[str]) -> list[TaskName]:
        known = self.tags | self.groups | {str(task): [task] for task in self.tasks}
        found = []
        for pattern in map(str.lower, patterns):
            named = [task for name in matching(sorted(known), pattern) for task in known[name]]
            # The custom tasks need a file, so a wildcard reaches them only by name.
            tasks = [task for task in named if task.dataset != CUSTOM or CUSTOM in pattern]
            if not tasks:
                close = get_close_matches(pattern, known, 1)
                hint = (
                    f"Did you mean {close[0]}?" if close else "Names look like stance_semeval_fsp."
                )
                raise StanceError(f"Unknown stance task {pattern!r}. {hint}")
            found += tasks
        return list(dict.fromkeys(found))


def _scored() -> list[str]:
    return [name for name, dataset in DATASETS.items() if dataset.is_scored]


def _tasks(datasets: Iterable[str], schemes: Iterable[str], suffix: str) -> list[TaskName]:
    return [TaskName(dataset, scheme + suffix) for dataset, scheme in product(datasets, schemes)]
