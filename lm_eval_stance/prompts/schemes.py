"""The seven schemes: their steps, and what each step's prompt shows."""

from dataclasses import dataclass

from lm_eval_stance.core.errors import StanceError


@dataclass(frozen=True)
class Step:
    name: str  # of its template, and of its output in later templates
    shows_target: bool = True  # and with it the context
    shows_demonstrations: bool = False
    reads: tuple[str, ...] = ()  # earlier steps


# The last step gives the answer, and any before it reason.
Scheme = tuple[Step, ...]

_ANALYSES = ("linguist", "expert", "user")

SCHEMES: dict[str, Scheme] = {
    "task_only": (Step("task_only", shows_target=False),),
    "task_definition": (Step("task_definition", shows_target=False),),
    "context_analyze": (Step("context_analyze"),),
    "context_question": (Step("context_question"),),
    "fsp": (Step("fsp", shows_demonstrations=True),),
    "cot": (Step("reasoning"), Step("conclusion", reads=("reasoning",))),
    "coda": (
        Step("linguist", shows_target=False),
        Step("expert"),
        Step("user", shows_target=False),
        Step("advocate_for", reads=_ANALYSES),
        Step("advocate_against", reads=_ANALYSES),
        Step("judge", reads=("advocate_for", "advocate_against")),
    ),
}


def steps_of(name: str) -> Scheme:
    if name.removesuffix("_ll") not in SCHEMES:
        raise StanceError(
            f"Unknown scheme {name!r}. Choose from {', '.join(SCHEMES)}, each with or without _ll."
        )
    return SCHEMES[name.removesuffix("_ll")]
