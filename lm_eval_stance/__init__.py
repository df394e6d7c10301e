"""A stance detection benchmark for lm-evaluation-harness.

Every interpreter start imports this file (see `harness/hook.py`), so it imports nothing else, not
even `typing`, until a name is asked for.
"""

from lm_eval_stance.harness.hook import install as _install_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lm_eval_stance.api.arguments import StanceWarning as StanceWarning
    from lm_eval_stance.api.benchmark import report as report
    from lm_eval_stance.api.benchmark import score as score
    from lm_eval_stance.api.benchmark import sweep as sweep
    from lm_eval_stance.api.estimates import coders as coders
    from lm_eval_stance.api.estimates import regress as regress
    from lm_eval_stance.api.estimates import sample as sample
    from lm_eval_stance.api.estimates import shares as shares
    from lm_eval_stance.api.labelling import label as label
    from lm_eval_stance.api.training import export as export
    from lm_eval_stance.api.training import finetune as finetune
    from lm_eval_stance.core.errors import StanceError as StanceError
    from lm_eval_stance.datasets.splits import load_dataset as load_dataset
    from lm_eval_stance.prompts.answers import extract_label as extract_label
    from lm_eval_stance.tables.frames import read_table as read_table

_MODULES = {
    "label": "api.labelling",
    "sample": "api.estimates",
    "coders": "api.estimates",
    "shares": "api.estimates",
    "regress": "api.estimates",
    "sweep": "api.benchmark",
    "score": "api.benchmark",
    "report": "api.benchmark",
    "finetune": "api.training",
    "export": "api.training",
    "StanceError": "core.errors",
    "StanceWarning": "api.arguments",
    "extract_label": "prompts.answers",
    "load_dataset": "datasets.splits",
    "read_table": "tables.frames",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


_install_hook()
