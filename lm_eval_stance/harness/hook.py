"""Has the plugin applied when lm-eval is imported, for lm-eval has no way to register tasks.

Importing our package calls `install`, and `lm_eval_stance.pth` imports it at every interpreter
start. So this file imports nothing that Python has not already loaded.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_PATCHED_MODULES = (
    "lm_eval.tasks",
    "lm_eval.api.registry",
    "lm_eval.evaluator",
    "lm_eval.config.evaluate_config",
)


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _PATCHED_MODULES or not _is_wanted():
            return None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None and spec.loader is not None:
                break
        else:
            return None
        run_module = spec.loader.exec_module

        def run_then_patch(module: "ModuleType") -> None:
            run_module(module)
            if module.__name__ == name:  # a loader may serve other modules too
                _patch(module)

        spec.loader.exec_module = run_then_patch  # type: ignore[method-assign]
        return spec


def install() -> None:
    """Arranges for lm-eval to be patched once it is imported."""
    # A virtual environment's .pth files can be read twice.
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        # In a notebook, lm-eval may have been imported before we were installed.
        for name in _PATCHED_MODULES:
            if name in sys.modules and _is_wanted():
                _patch(sys.modules[name])


def _is_wanted() -> bool:
    return os.environ.get("STANCE_PLUGIN") != "0"


def _patch(module: "ModuleType") -> None:
    from lm_eval_stance.harness.plugin import patch

    patch(module)
