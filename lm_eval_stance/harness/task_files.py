"""Writes lm-eval's YAML files: ours, and those that a study adds."""

import os
from collections.abc import Mapping
from pathlib import Path

import yaml

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import writing
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.evaluation.study import Study
from lm_eval_stance.evaluation.task_names import TaskName, TaskNames
from lm_eval_stance.harness.plugin import TASKS_FOLDER

_OURS, _A_STUDYS = "# Written by tasks/generate.py.\n", "# Written by `stance tasks`.\n"
_TEMPLATES = ("_generate_yaml", "_likelihood_yaml")

Config = dict[str, object]


def our_files() -> dict[Path, str]:
    names = TaskNames()
    return _texts(TASKS_FOLDER, _OURS, _configs(names))


def write_study_files(study: Study, folder: Path) -> list[str]:
    """Writes a study's task files, in place of an earlier run's. Gives the names of the tasks."""
    for name in study.dataset_names:
        study.dataset(name)
    ours = _configs(TaskNames())
    configs = {
        file: config for file, config in _configs(TaskNames(study)).items() if file not in ours
    }
    if not configs:
        raise StanceError(f"{study.path} has no dataset or scheme of its own.")
    tasks = [config for config in configs.values() if "include" in config]
    for config in tasks:
        # Relative to the task's file, so that the two can be moved together.
        config["study"] = Path(
            "..", os.path.relpath(study.path.resolve(), folder.resolve())
        ).as_posix()
    files = _texts(folder, _A_STUDYS, configs)
    for name in _TEMPLATES:
        files[folder / name] = _A_STUDYS + (TASKS_FOLDER / name).read_text(encoding="utf-8")
    if others := [path for path in files if path.exists() and not _opens_with(path, _A_STUDYS)]:
        raise StanceError(f"{others[0]} is not a file that we wrote. Give another --output.")
    with writing(folder):
        replace_files(folder, files)
    return [str(config["task"]) for config in tasks]


def replace_files(folder: Path, files: Mapping[Path, str]) -> None:
    for earlier in folder.glob("*/*.yaml"):
        if _opens_with(earlier, _OURS if folder == TASKS_FOLDER else _A_STUDYS):
            earlier.unlink()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _opens_with(path: Path, line: str) -> bool:
    return path.is_file() and path.read_bytes().startswith(line.strip().encode())


def _texts(folder: Path, heading: str, configs: Mapping[str, Config]) -> dict[Path, str]:
    return {
        folder / f"{name}.yaml": heading
        + yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
        for name, config in configs.items()
    }


def _configs(names: TaskNames) -> dict[str, Config]:
    configs = {f"{each.dataset}/{each.scheme}": _task(each, names) for each in names.tasks}
    for name, tasks in names.groups.items():
        configs[f"groups/{name.removeprefix('stance_')}"] = {
            "group": name,
            "task": list(map(str, tasks)),
            "aggregate_metric_list": [{"metric": m, "weight_by_size": False} for m in METRICS],
            "metadata": {"version": TASK_VERSION},
        }
    return configs


def _task(name: TaskName, names: TaskNames) -> Config:
    tags = [tag for tag, tasks in names.tags.items() if name in tasks]
    return {
        "include": f"../{_TEMPLATES[name.scheme.endswith('_ll')]}",
        "task": str(name),
        "tag": sorted(tags, key=len, reverse=True),
        "stance_dataset": name.dataset,
        "scheme": name.scheme.removesuffix("_ll"),
    }
