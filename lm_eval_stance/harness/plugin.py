"""The changes made to lm-eval: our tasks on its path, our `--model hf`, and `run_hooks`."""

import inspect
import logging
import re
import sys
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from lm_eval_stance.harness import run_hooks

_OLDEST, _FIRST_UNKNOWN = (0, 4, 13), (0, 5)
_REMEDY = "Run: pip install 'lm-eval>=0.4.13,<0.5'"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the tasks inside the package, and a checkout beside it.
TASKS_FOLDER = (_PACKAGE if (_PACKAGE / "tasks").is_dir() else _PACKAGE.parent) / "tasks"


def version_problem() -> str | None:
    version = getattr(sys.modules["lm_eval"], "__version__", "older than 0.4.9")
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if _OLDEST <= numbers < _FIRST_UNKNOWN:
        return None
    return f"The stance tasks do not work with lm-eval {version}. {_REMEDY}"


def patch(module: ModuleType) -> None:
    """Applies our change to one of lm-eval's modules.

    Never raises: lm-eval must go on working for other tasks.
    """
    if problem := version_problem():
        _warn_once(problem)
        return
    changes = {
        "lm_eval.tasks": _add_tasks,
        "lm_eval.api.registry": _replace_hf,
        "lm_eval.evaluator": run_hooks.wrap_evaluator,
        "lm_eval.config.evaluate_config": run_hooks.wrap_command_line,
    }
    try:
        changes[module.__name__](module)
    except (AttributeError, KeyError) as error:
        _warn_once(f"The stance tasks do not work with this build of lm-eval ({error}). {_REMEDY}")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("lm_eval.stance").warning(message)


def _add_tasks(tasks: Any) -> None:
    original = tasks.TaskManager.__init__
    signature = inspect.signature(original)
    defaults = {n: signature.parameters[n].default for n in ("include_path", "include_defaults")}

    @wraps(original)
    def with_our_tasks(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = defaults | call.arguments
        paths = given["include_path"] or []
        paths = list(paths) if isinstance(paths, list | tuple) else [paths]
        if given["include_defaults"] and TASKS_FOLDER.resolve() not in (
            Path(path).resolve() for path in paths
        ):
            # First, so that a user's task of the same name wins.
            call.arguments["include_path"] = [str(TASKS_FOLDER), *paths]
        original(*call.args, **call.kwargs)

    tasks.TaskManager.__init__ = with_our_tasks


def _replace_hf(registry: Any) -> None:
    original = registry.get_model

    @wraps(original)
    def get_model(model_name: str) -> Any:
        found = original(model_name)
        if (found.__module__, found.__name__) != ("lm_eval.models.huggingface", "HFLM"):
            return found
        from lm_eval_stance.backends.hf.lm import StanceHFLM

        return StanceHFLM

    registry.get_model = get_model
